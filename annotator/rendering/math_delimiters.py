"""Decides whether two dollar signs delimit math or are currency symbols. Ambiguous cases are treated as currency, which
displays the text unchanged.
"""

import re

BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_NON_MATH_MARKUP = re.compile(rf"{BLANK_LINE.pattern}|\*\*|(?<!\\)\\[()\[\]]|<<\S")
_TEX = re.compile(r"\\[A-Za-z%]|[\^_{]")
_SINGLE_COMMAND = re.compile(r"\\[A-Za-z]+|\\\$")
_WORD = re.compile(r"[a-z]{3}|\b(?:at|by|in|is|of|on|or|to)\b|[\u4e00-\u9fff]")
_AMOUNT_THEN_PROSE = re.compile(r"\d[\d,.]*+(?:\s[a-z]{2,}+,?\s\(?[A-Za-z]{2}|\s?[，。\u4e00-\u9fff])")
_PREFIXED_AMOUNTS = re.compile(r"([A-Z]) \d[^=]*\1")  # R$ 5 e R$ 10
_AMOUNTS_IN_PROSE = re.compile(r"\d(?=[^=]* [a-z]{4})[^=]* [\d,.]++")  # $5, B costs 6$
_UNIT_PRICE = re.compile(r"\d[\d,.]*+ (?:per|each|for|and) ")
_AMOUNT = re.compile(r"\d|<<|«[\d(.]")  # $5, and GSM8K's $<<2*3=6>>6
_VARIABLE = re.compile(r"[A-Za-z]\b")
_TEXT_GROUP = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end) ?\{[^{}]*+\}")
_PROSE = re.compile(r"(?<![\\\w])[A-Za-z][a-z]{2,}+,? [a-z]{2,}+\b|[，。]")
_LINE_OF_WORDS = re.compile(r"^[ *#]*+(?:[A-Za-z]{2,}+|[\u4e00-\u9fff]++)[ *.,:：]*+$", re.MULTILINE)
# The text between two currency symbols: `($) and profit ($)`, `$/kg or US$`, `| $ | 5 | $ |`.
_BETWEEN_SYMBOLS = re.compile(
    r"[^()\[\]（）]*+[)）].*[(（][^()（）]*+$|[,.;:/?!].*[a-z]{2}|\s\|\s|.*\s\|\s$", re.DOTALL
)
_ENCLOSING_PAIRS = {"()", "[]", "（）", "【】", '""', "''", "“”", "‘’"}
_CHINESE_QUANTITY = re.compile(r"[\d.,]++ ?[\u4e00-\u9fff][^，。；：、？！\n]*+")
_TRAILING_OPERATORS = tuple("+-−–*×/=(")


def is_inline_math(before: str, body: str, after: str) -> bool:
    """Return whether `$body$` is math. `before` is the preceding character and `after` the two
    following ones, if any.
    """
    if not body.strip() or _NON_MATH_MARKUP.search(_TEXT_GROUP.sub("0", body)) or _UNIT_PRICE.match(body):
        return False
    if before + body[0] in _ENCLOSING_PAIRS:
        return False  # ($)
    if _AMOUNT.match(after):
        return bool(_SINGLE_COMMAND.fullmatch(body))  # 3$\times$4
    has_tex = bool(_TEX.search(body))
    if not has_tex and "=" not in body and (_BETWEEN_SYMBOLS.match(body) or _is_sentence(body)):
        return False
    if not has_tex and (_PREFIXED_AMOUNTS.fullmatch(before + body) or _AMOUNTS_IN_PROSE.fullmatch(body)):
        return False
    if body[0].isspace():
        return has_tex or not (_WORD.search(body) or before.isdigit())  # 5$ + 3$
    if body[-1].isspace():
        return has_tex and not body[0].isdigit() and after[:1] in " \n.,;:?"  # $\frac{1}{2} $
    if _VARIABLE.match(after) and body.endswith(_TRAILING_OPERATORS) and len(body) > 1 and not has_tex:
        return False  # $x+$y
    if before.isdigit() and body[0] in ".,+-*/=)" and len(body) > 1 and not has_tex:
        return False  # 5$+3$
    if _CHINESE_QUANTITY.fullmatch(body) and not re.match(r"[A-Za-z\\(]", after):
        return True  # $36元$
    return has_tex or not _AMOUNT_THEN_PROSE.match(body)  # $5 each (in US$)


def is_display_math(body: str, after: str) -> bool:
    """Return whether `$$body$$` is math. An unmatched `$$` must not turn the paragraphs up to the
    next `$$` into math.
    """
    if body[:1].isdigit() and _AMOUNT.match(after):
        return False
    tex = body.strip()
    if tex.startswith(r"\begin"):
        return True
    if BLANK_LINE.search(tex):
        bare_tex = _TEXT_GROUP.sub("0", tex)
        is_prose = (
            _PROSE.search(bare_tex) or _LINE_OF_WORDS.search(bare_tex) or re.search(r"(?<!\\)\$|\*\*|`", bare_tex)
        )
        return not is_prose and bool(_TEX.search(tex) or "=" in tex)
    return bool(tex) and (bool(_TEX.search(tex)) or not _is_sentence(tex))


def _is_sentence(body: str) -> bool:
    """Return whether `body`, which has no TeX, is words. As math it would lose the spaces between them."""
    return "=" not in body and bool(re.search(r"\b[A-Za-z][a-z]{2,}+,? [a-z]{2,}+ [A-Za-z]{2}", body))
