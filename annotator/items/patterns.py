"""Encodes an item's first-round votes as a string: one token per vote, sorted and anonymous.

A token holds the symbol of each of the vote's labels, in the order of the sides. A standard side that was not judged
is written as "-". A side with a setting is then omitted, so adding such a side changes no stored pattern.
"""

import re
from collections.abc import Iterable
from functools import cache

from annotator.taxonomy import PRIMARY_SIDE, SIDES, Labels

_NOT_JUDGED = "-"
_SYMBOLS_BY_SIDE = [
    {None: "" if side.setting else _NOT_JUDGED} | {label.code: label.symbol for label in side.labels}
    for side in SIDES.values()
]
_FIELDS_BY_SYMBOL = {label.symbol: (side.name, label.code) for side in SIDES.values() for label in side.labels}
_TOKEN_STARTS = re.escape("".join(label.symbol for label in PRIMARY_SIDE.labels))
_TOKEN_PATTERN = re.compile(f"[{_TOKEN_STARTS}][^{_TOKEN_STARTS}]*")


def to_pattern(votes: Iterable[Labels]) -> str:
    return "".join(sorted(_encode_token(vote.codes) for vote in votes))


def from_pattern(pattern: str) -> list[Labels]:
    return list(map(_decode_token, _TOKEN_PATTERN.findall(pattern)))


def count_pattern_votes(pattern: str) -> int:
    return len(_TOKEN_PATTERN.findall(pattern))


def has_disagreement(pattern: str) -> bool:
    return len(set(_TOKEN_PATTERN.findall(pattern))) > 1


@cache
def _encode_token(codes: tuple[str | None, ...]) -> str:
    return "".join(symbols[code] for symbols, code in zip(_SYMBOLS_BY_SIDE, codes, strict=True))


@cache
def _decode_token(token: str) -> Labels:
    return Labels(**dict(_FIELDS_BY_SYMBOL[symbol] for symbol in token if symbol != _NOT_JUDGED))
