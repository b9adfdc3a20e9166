"""Pushes an `hf` export directory to the Hugging Face Hub in one commit."""

import re
from pathlib import Path
from typing import Any

lazy from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token

from mathvet.atomic_write import MANIFEST_FILENAME, list_files
from mathvet.errors import ConflictError, UnavailableError, UserError
from mathvet.translation import gettext as _

MAX_TOKEN_LENGTH = 2048

_REPOSITORY_PATTERN = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_DATA_FILE_PATTERN = re.compile(r"data/(all|clean|rejected|votes|fixes|tasks)\.parquet")


def check_repository(repository: str) -> None:
    # The error message omits `repository`: it may be a token that was pasted into the wrong field.
    if not _REPOSITORY_PATTERN.fullmatch(repository) or "--" in repository or ".." in repository:
        raise UserError(_("Name the dataset as owner/name, with letters, digits, single hyphens, dots or underscores."))


def check_token(token: str) -> None:
    if len(token) > MAX_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", token):
        raise UserError(_("That is not a Hugging Face token. Copy one with write access from your Hub settings."))


def get_local_token() -> str:
    """Return this host's token: HF_TOKEN, or the one saved by `hf auth login`."""
    if token := get_token():
        check_token(token)
        return token
    raise UserError(_("A Hugging Face token with write access is needed. Give one, or set HF_TOKEN."))


def push_directory(directory: Path, repository: str, token: str, *, public: bool) -> dict[str, Any]:
    """Push `directory` to `repository`. Idempotent: pushing the same files again creates no second commit."""
    try:
        return _commit_directory(directory, repository, token, public)
    except UserError:
        raise
    # the library, its HTTP client and its uploader raise unrelated exception types
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = " ".join(str(error).replace(token, "…").split())[:300] or type(error).__name__
    # Raise outside the except block, so that no traceback or log references `error`, which contains the request and
    # token.
    if status in (401, 403):
        message = _("The Hub refused the token. It needs write access to %(repository)s.")
        raise UserError(message % {"repository": repository})
    raise UnavailableError(_("The push to the Hub failed: %(cause)s") % {"cause": cause})


def _commit_directory(directory: Path, repository: str, token: str, public: bool) -> dict[str, Any]:
    hub_api = HfApi(token=token)
    url = hub_api.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
    dataset_info = hub_api.dataset_info(repository)
    remote_files = {file.rfilename for file in dataset_info.siblings or []} - {".gitattributes"}
    if not public and not dataset_info.private:
        message = _("%(repository)s is public, so nothing was pushed. Choose another name, or push it as public.")
        raise ConflictError(message % {"repository": repository})
    if MANIFEST_FILENAME not in remote_files and remote_files:
        message = _("%(repository)s holds files that are not from MathVet, so nothing was pushed. Choose another name.")
        raise ConflictError(message % {"repository": repository})
    local_files = list_files(directory)
    operations = [CommitOperationAdd(name, directory / name) for name in local_files]
    operations += [
        CommitOperationDelete(name)
        for name in sorted(remote_files - set(local_files))
        if _DATA_FILE_PATTERN.fullmatch(name)
    ]
    commit = hub_api.create_commit(
        repository,
        operations,
        repo_type="dataset",
        commit_message="Export from MathVet",
        parent_commit=dataset_info.sha,
    )
    return {"repository": repository, "url": str(url), "commit": commit.oid, "private": bool(dataset_info.private)}
