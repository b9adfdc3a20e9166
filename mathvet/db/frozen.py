"""The fields, defaults, validators and constraints that migrations refer to.

Migrations import no other module of the project. Add to this module, but never rename a name or change what it stores.
"""

import base64
import json
import random
import re
import secrets
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext
lazy from cryptography import fernet

# PostgreSQL cannot store NUL, so it is escaped with a Unicode noncharacter, which also escapes itself.
_ESCAPE = "\ufdd0"
_ESCAPE_SEQUENCE_PATTERN = re.compile(f"{_ESCAPE}([0{_ESCAPE}])")


def escape_text(text: str) -> str:
    """Return the database value of `text` in a VerbatimTextField, for use in raw SQL."""
    return text.replace(_ESCAPE, _ESCAPE * 2).replace("\0", f"{_ESCAPE}0")


def unescape_text(escaped_text: str) -> str:
    if _ESCAPE not in escaped_text:
        return escaped_text
    return _ESCAPE_SEQUENCE_PATTERN.sub(lambda match: "\0" if match[1] == "0" else _ESCAPE, escaped_text)


if TYPE_CHECKING:

    class _AnyText(models.TextField[Any, Any]):
        _pyi_private_set_type: Any
        _pyi_private_get_type: Any
        _pyi_lookup_exact_type: Any

else:
    _AnyText = models.TextField


class VerbatimTextField(_AnyText):
    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else escape_text(str(value))

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return None if value is None else unescape_text(value)


class VerbatimJSONField(_AnyText):
    """JSON stored as text, because jsonb rejects NUL and reorders keys."""

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value)

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)


class UnreadableSecret(str):
    """The empty string, as the value of a secret that another SECRET_KEY encrypted. Saving it keeps `ciphertext`."""

    ciphertext = ""


# A secret contains no space, so this prefix tells ciphertext from the plain text that version 0.1 stored.
CIPHERTEXT_PREFIX = "fernet "


def _build_cipher() -> fernet.Fernet:
    key = salted_hmac("mathvet.EncryptedTextField", "key", settings.SECRET_KEY, algorithm="sha256").digest()
    return fernet.Fernet(base64.urlsafe_b64encode(key))


def encrypt_secret(secret: str) -> str:
    """Return the database value of `secret` in an EncryptedTextField."""
    return secret and CIPHERTEXT_PREFIX + _build_cipher().encrypt(secret.encode()).decode()


class EncryptedTextField(_AnyText):
    """A secret, encrypted with a key derived from SECRET_KEY, which no backup holds. Only "" works in a lookup."""

    def get_prep_value(self, value: Any) -> str:
        return value.ciphertext if isinstance(value, UnreadableSecret) else encrypt_secret(value)

    def from_db_value(self, value: str, *_: Any) -> str:
        if not value:
            return value
        try:
            return _build_cipher().decrypt(value.removeprefix(CIPHERTEXT_PREFIX)).decode()
        except fernet.InvalidToken:
            secret = UnreadableSecret()
            secret.ciphertext = value
            return secret


def generate_pseudonym() -> str:
    return f"rater-{secrets.token_hex(5)}"


def generate_position() -> int:
    return random.getrandbits(48) + 1


def validate_base_url(url: str) -> None:
    """Validate `url`. Django's URLValidator rejects a host with no dot, such as a service name in a compose file."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid or " " in url:
        raise ValidationError(gettext("Give an address like http://localhost:11434/v1."))
    if parts.username or parts.query:
        raise ValidationError(gettext("Keep the key out of the address, which is shown. It has a field of its own."))


_SEAT_EXISTS_SQL = """EXISTS (
    SELECT 1 FROM annotator_item i JOIN annotator_batch b ON b.id = i.batch_id
    WHERE i.id = NEW.item_id AND CASE WHEN NEW.kind = 'first' THEN NEW.seat BETWEEN 1 AND b.raters
    ELSE NEW.seat BETWEEN b.raters + 1 AND b.escalate_to END)"""
_ERROR_MESSAGE_SQL = "'the item has no such seat for a vote'"


class SeatLimit(models.BaseConstraint):
    """Rejects a `seat` above the batch's `raters` or `escalate_to`. Seats are unique, so this limits an item's votes.

    SQLite cannot rebuild a table that a trigger refers to: a migration that rebuilds the item or the batch table must
    remove this constraint first and add it again afterwards.
    """

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        schema_editor.deferred_sql.extend(self._build_statements(schema_editor))

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        for statement in self._build_statements(schema_editor):
            schema_editor.execute(statement)

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        if schema_editor.connection.vendor == "postgresql":
            return f"DROP FUNCTION {self.name} CASCADE"
        return None  # SQLite rebuilds the table, which drops the triggers

    def validate(self, *args: Any, **kwargs: Any) -> None:
        """No form edits a vote's seat."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SeatLimit) and other.name == self.name

    def _build_statements(self, schema_editor: Any) -> list[str]:
        events = {"insert": "INSERT", "update": "UPDATE OF seat, kind, item_id"}
        if schema_editor.connection.vendor == "postgresql":
            return [
                f"CREATE OR REPLACE FUNCTION {self.name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                f"IF NOT {_SEAT_EXISTS_SQL} THEN RAISE check_violation USING MESSAGE = {_ERROR_MESSAGE_SQL}; END IF; "
                "RETURN NEW; END $$",
                f"CREATE TRIGGER {self.name} BEFORE {' OR '.join(events.values())} ON annotator_vote "
                f"FOR EACH ROW WHEN (NEW.seat IS NOT NULL) EXECUTE FUNCTION {self.name}()",
            ]
        return [
            f"CREATE TRIGGER {self.name}_{name} BEFORE {event} ON annotator_vote "
            f"WHEN NEW.seat IS NOT NULL AND NOT {_SEAT_EXISTS_SQL} BEGIN SELECT RAISE(ABORT, {_ERROR_MESSAGE_SQL}); END"
            for name, event in events.items()
        ]
