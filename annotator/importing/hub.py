"""Finds and downloads the files of one split of a Hugging Face dataset. No code of the dataset is ever run."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

lazy from huggingface_hub import HfApi, errors

from annotator.importing.hub_layout import ARCHIVE_SUFFIX, Splits, resolve_converted_layout, resolve_layout
from mathvet.errors import NotFoundError, TooLargeError, UnavailableError, UserError
from mathvet.translation import gettext as _

MAX_DATASET_SIZE = 20 * 1024**3
PARQUET_REVISION = "refs/convert/parquet"  # the Hub's parquet conversion, laid out as config/split/0000.parquet
DATASET_URL_PREFIX = re.compile(r"(?:hf:(?://)?|https://huggingface\.co/)(?:datasets/)?")
PARTIAL_SPLIT_PREFIX = "partial-"  # marks a split of which the Hub converted only the first 5 GB


class Shards(NamedTuple):
    name: str
    revision: str
    files: list[str]
    description: str


def parse_dataset_name(url: str) -> str:
    return DATASET_URL_PREFIX.sub("", url.strip(), count=1).strip("/")


def find_shards(name: str, config: str = "", split: str = "") -> Shards:
    with _translate_hub_errors(name):
        info = _create_hub_client().dataset_info(name, files_metadata=True, timeout=30)
        card_configs = info.card_data.get("configs") if info.card_data else None
        layout, default_config = resolve_layout(_list_paths(info), card_configs)
        if not layout or (config and list(layout) == ["default"] != [config]):
            with contextlib.suppress(errors.RevisionNotFoundError):
                info = _create_hub_client().dataset_info(
                    name, revision=PARQUET_REVISION, files_metadata=True, timeout=30
                )
                layout, default_config = resolve_converted_layout(_list_paths(info)), ""
    if not layout:
        raise UserError(_("%(name)s has no data files that MathVet can read.") % {"name": name})
    config = _select_choice(layout, config or default_config, _("Name one of the dataset's configs: %(choices)s."))
    split = _select_split(layout[config], split)
    files = layout[config][split]
    if not files or any(file.endswith(ARCHIVE_SUFFIX) for file in files):
        message = _(
            "The split %(split)s has zip archives, or no files that MathVet can read. Download and import them."
        )
        raise UserError(message % {"split": split})
    if sum(file.size or 0 for file in info.siblings if file.rfilename in files) > MAX_DATASET_SIZE:
        raise TooLargeError(_("The split is larger than %(limit)d GiB.") % {"limit": MAX_DATASET_SIZE >> 30})
    return Shards(name, info.sha, files, f"{name} ({config}, {split}, {info.sha[:8]})")


def download_shard(shards: Shards, file: str, output_directory: Path) -> Path:
    with _translate_hub_errors(shards.name):
        download_options = {"repo_type": "dataset", "revision": shards.revision, "local_dir": output_directory}
        return Path(_create_hub_client().hf_hub_download(shards.name, file, **download_options))


def _create_hub_client() -> Any:
    return HfApi(endpoint=os.environ.get("HF_ENDPOINT"))


@contextlib.contextmanager
def _translate_hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise UserError(_("“%(name)s” is not a dataset's name, such as openai/gsm8k.") % {"name": name}) from None
    except errors.RepositoryNotFoundError:
        message = _("The Hub has no open dataset called %(name)s. A private or gated one needs HF_TOKEN on the server.")
        raise NotFoundError(message % {"name": name}) from None
    except (errors.HTTPError, errors.EntryNotFoundError, errors.FileMetadataError, ConnectionError) as error:
        cause = getattr(getattr(error, "response", None), "status_code", None) or type(error).__name__
        message = _("The Hub could not be reached, or refused (%(cause)s). Try again, or upload the file.")
        raise UnavailableError(message % {"cause": cause}) from None


def _select_choice(choices: dict[str, Any], requested: str, message: str) -> str:
    if requested in choices or (not requested and len(choices) == 1):
        return requested or next(iter(choices))
    raise UserError(message % {"choices": ", ".join(choices)})


def _select_split(splits: Splits, requested: str) -> str:
    partial_split = PARTIAL_SPLIT_PREFIX + requested if requested else next(iter(splits))
    is_implied = requested not in splits if requested else len(splits) == 1
    if is_implied and partial_split in splits and partial_split.startswith(PARTIAL_SPLIT_PREFIX):
        message = _(
            "The Hub has converted only the start of this split. To import that part, name the split %(split)s."
        )
        raise UserError(message % {"split": partial_split})
    return _select_choice(splits, requested, _("Name one of the dataset's splits: %(choices)s."))


def _list_paths(info: Any) -> list[str]:
    return [file.rfilename for file in info.siblings or ()]
