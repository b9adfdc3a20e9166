"""Derives wrong answers from the right one, in the same notation."""

import re

from sandbox.verifiers.probing.probes import ProbeKind
from sandbox.verifiers.repair.verifier.equivalence import same_math

_UNRELATED_NUMBERS = ("987654", "-314159", "246802", "-555019")
_NUMBER = re.compile(
    r"(?P<integer>\d{1,3}(?:,(?:\\!)?\d{3})++(?!\d)|\d++|(?=\.\d))(?P<decimals>\.\d++)?",
    re.ASCII,
)
_CHOICE = re.compile(r"(?:\\text\w{0,2}\{)?\(?(?P<letter>[A-J])[).]?\}?")
_LISTED_CHOICE = re.compile(r"(?<!\w)([A-J])[).:]")
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]++")
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true", "even": "odd", "odd": "even"}


def choose_unrelated_number(text: str) -> str:
    """Return a number that equals no number in `text`, in any notation."""
    digits = re.sub(r"\D", "", text)
    return next((number for number in _UNRELATED_NUMBERS if number.lstrip("-")[:2] not in digits), "-70707070.707")


def derive_wrong_answers(answer: str, instruction: str) -> dict[str, str]:
    """Return wrong answers by probe kind. ProbeKind.WRONG, the nearest one, is always present."""
    if choice := _CHOICE.fullmatch(answer):
        letters = sorted({*"ABCD", *_LISTED_CHOICE.findall(instruction)} - {choice["letter"]})
        neighbour, *others = [_replace_span(answer, choice.span("letter"), letter) for letter in letters]
        variants = {f"{ProbeKind.OTHER_CHOICE}:{index}": other for index, other in enumerate(others, start=1)}
    elif numbers := list(_NUMBER.finditer(answer)):
        # An exponent or a subscript may belong to a unit or to a name.
        values = [number for number in numbers if not answer.endswith(("^", "_", "^{", "_{"), 0, number.start())]
        neighbour, variants = _alter_number(answer, (values or numbers)[-1])
    else:
        neighbour, variants = _alter_word(answer), {}
    if same_math(answer, neighbour):
        neighbour = choose_unrelated_number(answer)
    variants = {kind: variant for kind, variant in variants.items() if not same_math(answer, variant)}
    return {
        ProbeKind.WRONG: neighbour,
        **variants,
        f"{ProbeKind.SEVERAL}:1": f"{answer} or {neighbour}",
        f"{ProbeKind.SEVERAL}:2": f"{neighbour} or {answer}",
    }


def _alter_number(answer: str, number: re.Match[str]) -> tuple[str, dict[str, str]]:
    digits, span = number["integer"] or "0", number.span("integer")
    # A verifier may round a decimal, so its leading digit changes. An integer is exact.
    index = 0 if number["decimals"] else len(digits) - 1
    neighbour = _replace_span(digits, (index, index + 1), "8" if digits[index] == "9" else str(int(digits[index]) + 1))
    variants = {f"{ProbeKind.LONGER}:1": _replace_span(answer, span, f"1{digits}")}
    if digits != "0":
        variants[f"{ProbeKind.LONGER}:2"] = _replace_span(answer, span, f"{digits}1")
    if negated := _negate_answer(answer):
        variants[ProbeKind.OTHER_SIGN] = negated
    return _replace_span(answer, span, neighbour), variants


def _negate_answer(answer: str) -> str | None:
    first_number = _NUMBER.search(answer)
    if not first_number or not re.search("[1-9]", first_number[0]) or re.search(r"\\pm|\\mp|±", answer):
        return None
    start = 0 if re.match(r"-?\\(?:[dt]?frac|sqrt)", answer) else first_number.start()
    prefix, suffix = answer[:start], answer[start:]
    if suffix.startswith("-") or prefix.endswith("-"):
        return prefix.removesuffix("-") + suffix.removeprefix("-")
    return f"{prefix}-{suffix}" if not prefix or prefix.endswith((" ", "=", "(", "[", "$")) else None


def _alter_word(answer: str) -> str:
    words = list(_WORD.finditer(answer))
    if not words:
        return f"2{answer}"
    word = max(words, key=lambda match: len(match[0]))
    replacement = _OPPOSITES.get(word[0].lower()) or ("w" if word[0].lower() == "q" else "q") * len(word[0])
    if word[0][0].isupper():
        replacement = replacement.upper() if word[0].isupper() else replacement.capitalize()
    return _replace_span(answer, word.span(), replacement)


def _replace_span(text: str, span: tuple[int, int], replacement: str) -> str:
    return text[: span[0]] + replacement + text[span[1] :]
