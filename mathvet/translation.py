"""gettext for the pure modules, which import nothing from Django."""

from collections.abc import Callable

_translate: Callable[[str], str] = str


def set_translator(translator: Callable[[str], str]) -> None:
    global _translate
    _translate = translator


def gettext(message: str) -> str:
    return _translate(message)


def gettext_noop(message: str) -> str:
    """Mark a constant for extraction; pass it to `gettext` where it is shown."""
    return message
