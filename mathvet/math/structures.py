"""Splits a normalized value into its parts: list members, coordinates, matrix rows and the sides of a relation."""

import re

_OPENING = r"\\begin\{\w+\}|\\langle|\\\{|[(\[{]"
_CLOSING = r"\\end\{\w+\}|\\rangle|\\\}|[)\]}]"
_BRACKET = re.compile(rf"(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})")
_BRACKETED = re.compile(rf"({_OPENING})(.*?)({_CLOSING})")
_LIST_SEPARATOR = r"[,;] ?(?:and|or)\b|[,;、或和]|\b(?:and|or)\b"
_RELATION = r"[=<>]|\\(?:le|ge|ne|in|approx)(?![a-z])"


def find_closing_bracket(text: str, start: int) -> int | None:
    """Return the index of the bracket that closes the one at `start`. Their kinds may differ, as in (0, 1]."""
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket["opening"] else -1
        if depth == 0:
            return bracket.start()
    return None


def split_outside_brackets(text: str, separator_pattern: str) -> tuple[list[str], list[str]]:
    """Return the parts of `text` and the separators between them."""
    parts, separators, depth, start = [], [], 0, 0
    for token in re.finditer(rf"(?P<separator>{separator_pattern})|{_BRACKET.pattern}", text):
        if not token["separator"]:
            depth += 1 if token["opening"] else -1
        elif depth == 0:
            parts.append(text[start : token.start()].strip())
            separators.append(token[0])
            start = token.end()
    return [*parts, text[start:].strip()], separators


def split_relation(text: str) -> tuple[list[str], list[str]]:
    return split_outside_brackets(text, _RELATION)


def split_brackets(text: str) -> tuple[str, str, str] | None:
    """Return the opening bracket, content and closing bracket, if one pair of brackets encloses all of `text`."""
    match = _BRACKETED.fullmatch(text)
    if not match or find_closing_bracket(text, 0) != match.start(3):
        return None
    return match[1], match[2].strip(), match[3]


def split_list(text: str) -> list[str]:
    r"""Return the members of a list without brackets. A member with one `\pm` becomes two."""
    if re.fullmatch(r"(?:\w ?= ?)?-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?(?:\\%|°| [^,]*|\\text\{[^,]*)?", text):
        return [text]
    members = []
    for member in split_outside_brackets(text, _LIST_SEPARATOR)[0]:
        if len(re.findall(r"\\pm(?![a-z])", member)) == 1 and not member.startswith(r"\{"):
            members += [
                re.sub(r"\\mp ?", opposite, re.sub(r"\\pm(?![a-z]) ?", sign, member)) for sign, opposite in ("+-", "-+")
            ]
        else:
            members.append(member)
    return members


def split_coordinates(text: str) -> tuple[str, list[str]] | None:
    """Return the brackets and the coordinates of a tuple, interval or vector. A matrix has one tuple for each row."""
    if not (brackets := split_brackets(text)):
        return None
    opening, content, closing = brackets
    if opening in ("(", "[") and re.fullmatch(r"\\begin\{(?:matrix|array)\}.*\\end\{\w+\}", content):
        return split_coordinates(re.sub(r"\{array\}(?:\{[lcr]+\})?", "{matrix}", content))
    if re.fullmatch(r"\\begin\{[pb]?matrix\}", opening):
        rows = [split_outside_brackets(row, "&")[0] for row in split_outside_brackets(content, r"\\\\")[0] if row]
        if len(rows) == 1:
            return "()", rows[0]
        return "()", [row[0] if len(row) == 1 else f"({', '.join(row)})" for row in rows]
    coordinates = split_outside_brackets(content, "[,;]")[0]
    if opening not in ("(", "[", r"\langle") or len(coordinates) == 1:
        return None
    return opening + closing if len(coordinates) == 2 and opening != r"\langle" else "()", coordinates
