"""Keeps an import's files in Django's storage, which workers on other hosts share, and opens them."""

import contextlib
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from annotator.importing.exported.files import provide_dataset_items
from annotator.importing.models import Import
from annotator.importing.readers import ReadContext, Rejection
from annotator.importing.sources import ImportSource, NewItem
from annotator.importing.tables import TableReader
from mathvet.errors import NotFoundError


class ItemStream(NamedTuple):
    items: Iterator[NewItem | Rejection]
    read_context: ReadContext
    table: TableReader | None = None
    source: ImportSource | None = None


def store_file(name: str, content: IO[bytes] | File, directory: str = "imports") -> str:
    safe_name = re.sub(r"[^A-Za-z0-9.-]+", "_", PurePosixPath(name).name)[-80:]
    return default_storage.save(f"{directory}/{secrets.token_hex(8)}-{safe_name}", content)


def delete_stored_files(run: Import) -> None:
    for name in run.stored_files:
        default_storage.delete(name)


@contextlib.contextmanager
def provide_import_path(run: Import, index: int = 0) -> Iterator[Path]:
    if run.local_paths:
        yield Path(run.local_paths[index])
    else:
        with provide_local_path(run.stored_files[index]) as path:
            yield path


@contextlib.contextmanager
def provide_local_path(name: str) -> Iterator[Path]:
    if not default_storage.exists(name):
        raise NotFoundError(_("The file is no longer on the server. Upload it again."))
    if isinstance(default_storage, FileSystemStorage):
        yield Path(default_storage.path(name))
        return
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, PurePosixPath(name).name)
        with default_storage.open(name) as stored_file, path.open("wb") as local_file:
            shutil.copyfileobj(stored_file, local_file)
        yield path


def list_file_names(run: Import) -> list[str]:
    uploads = [PurePosixPath(name).name.partition("-")[2] for name in run.stored_files]
    return [Path(path).name for path in run.local_paths] or uploads


def build_read_context(run: Import) -> ReadContext:
    return ReadContext(encoding=run.options.get("encoding", ""), sheet=run.options.get("sheet", ""))


def list_import_sources() -> list[ImportSource]:
    return [import_string(name)() for name in settings.MATHVET_IMPORT_SOURCES]


@contextlib.contextmanager
def open_items(run: Import, index: int = 0) -> Iterator[ItemStream]:
    read_context = build_read_context(run)
    with provide_import_path(run, index) as input_path, provide_dataset_items(input_path, read_context) as path:
        for source in list_import_sources():
            if source.can_read(path):
                yield ItemStream(source.read_items(path, read_context), read_context, source=source)
                return
        table = TableReader(path, run.options.get("mapping", {}), read_context, label_use=run.options.get("labels", ""))
        with contextlib.closing(table):
            yield ItemStream(table.iter_items(), read_context, table)
