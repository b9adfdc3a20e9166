"""The data directory (MATHVET_HOME) and the secret key stored in it."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from platformdirs import user_data_path

SITE_LOCK_FILENAME = "site.lock"  # see mathvet.backups.site_lock


def ensure_home_directory(configured_path: str) -> Path:
    home_directory = (
        Path(configured_path).expanduser().resolve() if configured_path else user_data_path("mathvet", appauthor=False)
    )
    try:
        home_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"Cannot use {home_directory} as MATHVET_HOME: {error.strerror}.") from None
    return home_directory


def get_or_create_secret_key(home_directory: Path) -> str:
    path = home_directory / "secret_key"
    if not path.exists():
        # os.link is atomic and fails if `path` exists, so concurrent processes all read the same key.
        with (
            tempfile.NamedTemporaryFile("w", dir=home_directory) as temporary_file,
            contextlib.suppress(FileExistsError),
        ):
            temporary_file.write(secrets.token_urlsafe(50))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            os.link(temporary_file.name, path)
    return path.read_text().strip()
