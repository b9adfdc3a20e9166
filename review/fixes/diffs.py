"""Diffs for a fix: by word for item text, and by line for task files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

CONTEXT_LINES = 3
CONTEXT_WORDS = 20
# Matching time is proportional to the number of token pairs. Above this limit, everything between the common prefix and
# suffix is shown as one replacement.
MAX_COMPARED_PAIRS = 1_000_000
_TOKEN_PATTERN = re.compile(r"\\?[A-Za-z]+ ?|\d+(?:\.\d+)?|\s+|.", re.DOTALL)

SegmentKind = Literal["same", "removed", "added", "gap"]


class DiffSegment(NamedTuple):
    kind: SegmentKind
    text: str


class FileDiff(NamedTuple):
    name: str
    change: Literal["added", "removed", "edited"]
    segments: list[DiffSegment]


def diff_words(before: str, after: str) -> list[DiffSegment]:
    runs = _collapse_unchanged_runs(_TOKEN_PATTERN.findall(before), _TOKEN_PATTERN.findall(after), CONTEXT_WORDS)
    return [DiffSegment(kind, "".join(words)) for kind, words in runs]


def diff_files(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[FileDiff]:
    return [
        FileDiff(
            name,
            "added" if name not in before else "removed" if name not in after else "edited",
            list(_diff_lines(before.get(name, b""), after.get(name, b""))),
        )
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def _diff_lines(before: bytes, after: bytes) -> Iterator[DiffSegment]:
    old, new = (data.decode(errors="replace").splitlines(keepends=True) for data in (before, after))
    for kind, lines in _collapse_unchanged_runs(old, new, CONTEXT_LINES):
        yield from (DiffSegment(kind, line.rstrip("\r\n")) for line in lines)


def _collapse_unchanged_runs(
    old: Sequence[str], new: Sequence[str], context_size: int
) -> Iterator[tuple[SegmentKind, Sequence[str]]]:
    """Yield the diff runs, shortening each long unchanged run to `context_size` tokens next to each change."""
    runs = list(_iter_diff_runs(old, new))
    for index, (kind, tokens) in enumerate(runs):
        head_length, tail_length = context_size * (index > 0), context_size * (index < len(runs) - 1)
        if kind == "same" and len(tokens) > head_length + tail_length + context_size:
            yield from ((kind, tokens[:head_length]), ("gap", [" … "]), (kind, tokens[len(tokens) - tail_length :]))
        else:
            yield kind, tokens


def _iter_diff_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[SegmentKind, Sequence[str]]]:
    prefix_length = _get_common_prefix_length(old, new)
    suffix_length = _get_common_prefix_length(old[prefix_length:][::-1], new[prefix_length:][::-1])
    old_middle, new_middle = (
        old[prefix_length : len(old) - suffix_length],
        new[prefix_length : len(new) - suffix_length],
    )
    runs: list[tuple[SegmentKind, Sequence[str]]] = [("same", old[:prefix_length])]
    if len(old_middle) * len(new_middle) > MAX_COMPARED_PAIRS:
        runs += [("removed", old_middle), ("added", new_middle)]
    else:
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_middle, new_middle).get_opcodes():
            runs += (
                [("same", old_middle[old_start:old_end])]
                if tag == "equal"
                else [("removed", old_middle[old_start:old_end]), ("added", new_middle[new_start:new_end])]
            )
    runs.append(("same", old[len(old) - suffix_length :]))
    return (run for run in runs if run[1])


def _get_common_prefix_length(old: Sequence[str], new: Sequence[str]) -> int:
    return next(
        (index for index, (old_token, new_token) in enumerate(zip(old, new, strict=False)) if old_token != new_token),
        min(len(old), len(new)),
    )
