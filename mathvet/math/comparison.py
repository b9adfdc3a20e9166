"""Compares two normalized values by their structure: choices, lists, relations, intervals, tuples and matrices."""

import re
import time

from mathvet.math import math_process
from mathvet.math.formulas import VARIABLE_PATTERN
from mathvet.math.match import Match, require_all, require_consensus
from mathvet.math.normalization import normalize_value
from mathvet.math.scalars import compare_scalars
from mathvet.math.structures import (
    split_brackets,
    split_coordinates,
    split_list,
    split_outside_brackets,
    split_relation,
)

TIMEOUT_SECONDS = 30
# Longer lists are compared only in order.
MAX_UNORDERED_MEMBERS = 40

_CHOICE = re.compile(
    r"(?:(?i:option|choice) )?(?:\((?P<enclosed>[A-J])\)(?!\()"
    r"|(?P<letter>[A-J])(?:\)|[.:](?= )|$)|\((?P<lower>[a-e])\)$)"
    r"[ :.]*+(?P<text>(?![,;+*/^=]|and\b|or\b|\(?[A-J]\)).*)"
)
_NAME = re.compile(
    rf"{VARIABLE_PATTERN}(?:\^\{{-1\}})?(?: ?\([\w, ]+\))?|\((?:{VARIABLE_PATTERN}[, ]*)+\)"
    r"|(?:\\angle |\\Delta )?[A-Z]{1,4}|\\text\{[A-Za-z ]+\}|[A-Za-z][a-z]{3,}"
)
_INEQUALITY = re.compile(r"[<>]|\\(?:le|ge|ne)(?![a-z])")
_MIRRORED = {">": "<", r"\ge": r"\le"}


def compare_values(given: str, reference: str) -> Match:
    try:
        match = _Comparison().compare(given, reference)
        if match == Match.DIFFERENT:
            # A comma between digits may also separate list members, digit groups or decimals.
            for pattern, replacement in (
                (r",(?=\d{3})", ", "),
                (r",(?=\d{3}(?!\d))", ""),
                (r"^(-?\d+),(\d+)$", r"\1.\2"),
            ):
                reading = re.sub(pattern, replacement, given), re.sub(pattern, replacement, reference)
                if reading != (given, reference) and _Comparison().compare(*reading) == Match.SAME:
                    return Match.CANNOT_TELL
    except TimeoutError, RecursionError:
        return Match.CANNOT_TELL
    return match


def split_members(value: str) -> list[str]:
    """Return the members of a list or a set, or `value` alone."""
    brackets = split_brackets(value)
    is_set = brackets and brackets[0] in (r"\{", "{") and not re.search(r"[|:]|\\mid", value)
    return split_list(brackets[1] if brackets and is_set else value)


def _split_assignment(value: str) -> tuple[str, str]:
    """Return ("x", "5") for `x = 2 + 3 = 5`, ("", "5") for `2 + 3 = 5`, and ("", value) for any other value."""
    sides, relations = split_relation(value)
    if not relations or not set(relations) <= {"=", r"\in", r"\approx"} or any(map(_NAME.fullmatch, sides[1:-1])):
        return "", value
    is_named = _NAME.fullmatch(sides[0])
    if not is_named and re.search("[A-Za-z]", re.sub(r"\\text\{.*?\}|\\[a-z]+|(?<=\d) x (?=\d)", "", sides[0])):
        return "", value
    is_approximation = relations[-1] == r"\approx" and len(sides) > 1 + bool(is_named)
    return re.sub(r"[{} ]", "", sides[0]) if is_named else "", sides[-2] if is_approximation else sides[-1]


def _parse_inequality(value: str) -> tuple[list[str], list[str]] | None:
    """Return the sides of an inequality in ascending order, and the relations between them."""
    sides, relations = split_relation(value)
    if relations and set(relations) <= _MIRRORED.keys():
        return sides[::-1], [_MIRRORED[relation] for relation in reversed(relations)]
    return (sides, relations) if relations and set(relations) <= set(_MIRRORED.values()) else None


def _convert_to_intervals(value: str) -> str:
    r"""Rewrite `x < 1 or 2 \le x < 3` as `x \in (-\infty, 1) \cup [2, 3)`. Return any other `value` unchanged."""
    names, intervals = set(), []
    for part in split_outside_brackets(value, r",? ?\bor\b|或")[0]:
        if not (inequality := _parse_inequality(part)):
            return value
        sides, relations = inequality
        if len(sides) == 2 and re.fullmatch(VARIABLE_PATTERN, sides[0]):
            sides, relations = [r"-\infty", *sides], ["<", *relations]
        elif len(sides) == 2:
            sides, relations = [*sides, r"\infty"], [*relations, "<"]
        if len(sides) != 3 or not re.fullmatch(VARIABLE_PATTERN, sides[1]):
            return value
        names.add(sides[1])
        intervals.append(f"{'(['[relations[0] != '<']}{sides[0]}, {sides[2]}{')]'[relations[1] != '<']}")
    return rf"{names.pop()} \in " + r" \cup ".join(intervals) if len(names) == 1 else value


def _downgrade_match(match: Match, unreliable: Match) -> Match:
    return Match.CANNOT_TELL if match == unreliable else match


class _Comparison:
    """One recursive comparison. Raises TimeoutError after TIMEOUT_SECONDS."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + TIMEOUT_SECONDS

    def compare(self, given: str, reference: str) -> Match:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        given, reference = normalize_value(given), normalize_value(reference)
        if not given or not reference:
            return Match.CANNOT_TELL
        if given == reference:
            return Match.SAME
        for compare_kind in (
            self._compare_choices,
            self._compare_inequalities,
            self._compare_lists,
            self._compare_equations,
            self._compare_unions,
            self._compare_tuples,
        ):
            if match := compare_kind(given, reference):
                return match
        return compare_scalars(given, reference)

    def _compare_choices(self, given: str, reference: str) -> Match | None:
        choices = [_CHOICE.fullmatch(given), _CHOICE.fullmatch(reference)]
        texts = [choice["text"] if choice else text for choice, text in zip(choices, (given, reference), strict=True)]
        letters = [(choice["enclosed"] or choice["letter"] or choice["lower"]).upper() for choice in choices if choice]
        if len(letters) == 2:
            if letters[0] != letters[1]:
                return Match.DIFFERENT
            return Match.CANNOT_TELL if all(texts) and self.compare(*texts) == Match.DIFFERENT else Match.SAME
        return self.compare(*texts) if letters and all(texts) else None

    def _compare_inequalities(self, given: str, reference: str) -> Match | None:
        texts = (given, reference)
        if not any(_INEQUALITY.search(text) for text in texts):
            return None
        first, second = map(_parse_inequality, texts)
        if first and second and first[1] == second[1] and len(first[1]) == 1:
            left, right = (f"({sides[1]}) - ({sides[0]})" for sides, _ in (first, second))
            if math_process.compare_values(left, right, factor="positive") == Match.SAME:
                return Match.SAME
        intervals = [_convert_to_intervals(text) for text in texts]
        values = [_split_assignment(text)[1] for text in intervals]
        # The question may restrict the variable, so 1 < n < 4 is not compared with the list 2, 3.
        if any(_INEQUALITY.search(value) or not re.match(r"[(\[].*,", value) for value in values):
            return Match.SAME if given.replace(" ", "") == reference.replace(" ", "") else Match.CANNOT_TELL
        return self.compare(*intervals)

    def _compare_lists(self, given: str, reference: str) -> Match | None:
        lists = [split_members(given), split_members(reference)]
        if lists == [[given], [reference]]:
            return None
        if any(re.search(r"\.\.\.|…|dots", text) for text in (given, reference)):
            return _downgrade_match(self._compare_in_order(*lists), Match.DIFFERENT)
        names = [list(filter(None, (_split_assignment(member)[0] for member in members))) for members in lists]
        for index, other_index in ((0, 1), (1, 0)):
            members, others = lists[index], lists[other_index]
            other_name, other_value = _split_assignment(others[0])
            if len(others) == 1 < len(members) and other_name and len(inner := split_members(other_value)) > 1:
                return self._compare_unordered(members, [f"{other_name} = {member}" for member in inner])
            coordinates = split_coordinates(other_value) if len(others) == 1 < len(members) else None
            if coordinates and not split_coordinates(members[0]):
                # x = 1, y = 2 and the bare 1, 2 can both stand for (1, 2).
                is_ordered = coordinates[0] == "()" and not (given + reference).count(r"\{")
                is_ordered &= names[index] == sorted(set(names[index])) and not re.search(
                    r"\bor\b|\\pm", given + reference
                )
                return self._compare_as_tuples(members, coordinates[1], is_ordered)
            if len(set(names[index])) > 1 and not names[other_index]:
                return self._compare_as_tuples(members, others, names[index] == sorted(set(names[index])))
        if all(len(set(side_names)) > 1 and len(set(side_names)) < len(side_names) for side_names in names):
            # In "x = 1, y = 2 or x = 3, y = 4" the order says which values belong together.
            return self._compare_as_tuples(lists[0], lists[1], is_ordered=True)
        match = self._compare_unordered(*lists)
        if len(lists[0]) == len(lists[1]) == 1 and given.startswith(r"\{") != reference.startswith(r"\{"):
            # \{x\} is a set or the fractional part of x, and only the question says whether a set's member suffices.
            is_integer = all(re.fullmatch(r"-?\d+", members[0]) for members in lists)
            return _downgrade_match(match, Match.SAME) if is_integer else Match.CANNOT_TELL
        has_other_conjunction = len(set(names[0])) > 1 and ("or" in given.split()) != ("or" in reference.split())
        has_other_nesting = len({any(member.startswith(r"\{") for member in members) for members in lists}) > 1
        return _downgrade_match(match, Match.SAME) if has_other_conjunction or has_other_nesting else match

    def _compare_as_tuples(self, members: list[str], others: list[str], is_ordered: bool) -> Match:
        if is_ordered and self._compare_in_order(members, others) == Match.SAME:
            return Match.SAME
        return _downgrade_match(self._compare_unordered(members, others), Match.SAME)

    def _compare_in_order(self, given: list[str], reference: list[str]) -> Match:
        if len(given) != len(reference):
            return Match.DIFFERENT
        return require_all(map(self.compare, given, reference, strict=True))

    def _compare_unordered(self, given: list[str], reference: list[str]) -> Match:
        if sorted(given) == sorted(reference):
            return Match.SAME
        if max(len(given), len(reference)) > MAX_UNORDERED_MEMBERS:
            return _downgrade_match(self._compare_in_order(given, reference), Match.DIFFERENT)
        rows = [[self.compare(member, other) for other in reference] for member in given]
        if any(set(line) == {Match.DIFFERENT} for line in (*rows, *zip(*rows, strict=True))):
            return Match.DIFFERENT
        unmatched = set(range(len(reference)))
        for row in rows:
            if (index := next((index for index in sorted(unmatched) if row[index] == Match.SAME), None)) is None:
                return Match.CANNOT_TELL  # Includes 1, 1, 2 against 1, 2: the question says whether repeats count.
            unmatched.remove(index)
        return Match.CANNOT_TELL if unmatched else Match.SAME

    def _compare_equations(self, given: str, reference: str) -> Match | None:
        relations = [split_relation(given), split_relation(reference)]
        if not any(symbols for _, symbols in relations):
            return None
        (given_name, given_value), (reference_name, reference_value) = map(_split_assignment, (given, reference))
        are_values = not split_relation(given_value)[1] and not split_relation(reference_value)[1]
        if are_values and (given_name == reference_name or not given_name or not reference_name):
            match = self.compare(given_value, reference_value)
            if not given_name and not reference_name and all(symbols for _, symbols in relations):
                # Two identities, such as 6 = 2 + 4 and 7 = 2 + 4, must agree on both sides.
                return require_consensus([match, self.compare(relations[0][0][0], relations[1][0][0])])
            is_approximate = r"\approx" in given + reference and len(relations[0][0] + relations[1][0]) > 2
            if match == Match.DIFFERENT and is_approximate:
                last_match = self.compare(relations[0][0][-1], relations[1][0][-1])
                return _downgrade_match(last_match, Match.SAME)
            return match
        if all(symbols == ["="] for _, symbols in relations):
            left, right = (f"({sides[0]}) - ({sides[1]})" for sides, _ in relations)
            reply = math_process.compare_values(left, right, factor="nonzero")
            return Match.CANNOT_TELL if reply == math_process.ROUNDED else Match(reply)
        return Match.CANNOT_TELL

    def _compare_unions(self, given: str, reference: str) -> Match | None:
        given_parts, reference_parts = (split_outside_brackets(text, r"\\cup")[0] for text in (given, reference))
        if len(given_parts) == len(reference_parts) == 1:
            return None
        match = self._compare_unordered(given_parts, reference_parts)
        # Parts may overlap or touch, so their number can differ for one set.
        return match if len(given_parts) == len(reference_parts) else _downgrade_match(match, Match.DIFFERENT)

    def _compare_tuples(self, given: str, reference: str) -> Match | None:
        first, second = split_coordinates(given), split_coordinates(reference)
        if first and second:
            match = self._compare_in_order(first[1], second[1]) if first[0] == second[0] else Match.DIFFERENT
            is_transposed = r"\begin" in given and r"\begin" in reference and ("&" in given) != ("&" in reference)
            return _downgrade_match(match, Match.SAME) if is_transposed else match
        if not first and not second:
            return None
        return Match.DIFFERENT if re.fullmatch(r"[-\d./]+", reference if first else given) else Match.CANNOT_TELL
