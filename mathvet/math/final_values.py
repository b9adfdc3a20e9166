"""Extracts the final value of a worked answer."""

import re
from dataclasses import dataclass, field, replace

from mathvet.math.normalization import normalize_characters, normalize_value
from mathvet.math.numerals import NUMBER_PATTERN, parse_number
from mathvet.math.units import UNIT_WORD_PATTERN, split_unit

MAX_STATEMENT_LENGTH = 1000

_REASONING_NAME = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad)"
_REASONING_START = re.compile(rf"[<◁\[]{_REASONING_NAME}[>▷\]]|<\|begin_of_thought\|>", re.IGNORECASE)
_REASONING_END = re.compile(
    rf"[<◁\[]/{_REASONING_NAME}[>▷\]]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>", re.IGNORECASE
)
_SPECIAL_TOKEN = re.compile(r"<[|｜][\w▁]+[|｜]>|</s>|</?solution>")
_NEXT_QUESTION = re.compile(r"^[#*\[ ]*+(?:Question|Q|Problem|User|Human|问题)(?:\**+[:：]|\])", re.MULTILINE)
_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s*+(\{)|\s++(?![A-Za-z]{2}|a )([^\s$]+))")
_BETWEEN_BOXES = re.compile(r"[\s$]*+(?:\\[)\]])?[\s$]*+(?:,|,? ?(?:and|or))[\s$]*+(?:\\[(\[])?[\s$]*+")
# A box that is only a part of a formula, or is negated, is not the result.
_BOX_PREFIX = re.compile(r"(?:[$(\[=] ?-|\\(?:sqrt|frac) ?\{|\^\{?|(?:\bnot|n't)[ $]*(?:\\\()? *)$")
_BOX_SUFFIX = re.compile(r" ?(?:\\(?:pi|sqrt|times|cdot)\b|\^\{?\d|[+/] ?\d)|(?:\$|\\\))? (?:thousand|[mb]illion)\b")
_BOX_UNIT = re.compile(rf"(?:\$|\\\))? ((?:square |cubic )?(?:{UNIT_WORD_PATTERN})s?)\b(?= *(?:[.\n]|$))")
_MARKER = re.compile(
    r"(?P<final>(?<!#)####(?= *+(?:[-\d$\\(]|\S++ *+$))(?! *+\d++\. )|<(?:final_)?answer>)|答案[是为：:]+|答[：:]|故选"
    r"|\b(?:answer|correct (?:option|choice))(?: is\b:?|\**+ ?[:=]|\**+(?= *+\n))|^ *+Ans\b[.:]|^(?-i:A):(?=.*+\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_RETRACTION = re.compile(
    r"\bwait\b|\bhmm|\bactually,|\bno[.,!]|\b(?:made a|my) mistake"
    r"|\b(?:is|was|'s) (?:wrong|incorrect|not (?:right|correct))"
    r"|\blet(?: me|'s) (?:re(?:do|think|consider|calc|comp)|try again|start over)|不对|等等",
    re.IGNORECASE,
)
_HYPOTHESIS = re.compile(
    r"(?:\b(?:if|suppose|assume|whether)|(?:\bnot|n't) (?:think|believe))(?: that)? the $", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<=[^\s.][.!?])\s+(?=[A-Z])|(?<=。)|\n")
_CONCLUSION_WORD = re.compile(r"\b(?:so|therefore|thus|hence|in total|altogether)\b|所以|因此|∴", re.IGNORECASE)
_PROOF_WORD = re.compile(r"^\(|\b(?:if|cases?|contradict\w*|inconsistent|impossible|no|not|suppose)\b", re.IGNORECASE)
_LIST_ITEM = re.compile(r"[-*•] |\(?\w\)|\d\. ")
_DISPLAY_MATH = re.compile(r"\\\[(?:(?!\\\[).)*?\\\]|\$\$.*?\$\$", re.DOTALL)
_VALUES = re.compile(
    r"\\\((?P<round>.+?)\\\)|\\\[(?P<square>.+?)\\\]|\$\$(?P<double>.+?)\$\$"
    r"|(?<!\\)\$(?P<single>[^$\s](?:[^$]*[^$\s\\])?)\$(?!\d)"
    rf"|(?P<plain>(?<![A-Za-z\d.^])(?:(?<![A-Za-z\d)])-)?(?:\\?\$-?)?"
    rf"(?:\d+(?::\d+)+|(?:\d+ (?=\d+/\d))?{NUMBER_PATTERN})"
    rf"(?: ?[%°万亿]| ?(?i:[ap]\.?m)\b| (?:percent|hundred|thousand|[mb]illion|trillion|dozen)\b"
    rf"| (?:square |cubic )?(?:{UNIT_WORD_PATTERN})s?\b)?)"
)
# Words beside a number that make the result another value, or no value.
_MODIFIER_BEFORE = re.compile(
    r"(?:(?:\b(?:not|never|cannot)|n't)(?: be| equal(?: to)?| exactly)?"
    r"|\b(?:than|at least|at most|negative|minus|twice"
    r"|(?:half|root|square|cube|third|quarter|reciprocal) of|except|maybe|perhaps)"
    r"|[<>≤≥≠±]=?|不是|不等于|[大小]于|负)[ *]*$",
    re.IGNORECASE,
)
_MODIFIER_AFTER = re.compile(
    r"[ *]*(?:or (?:more|less|fewer|above|below)|and a (?:half|quarter)|squared|cubed|factorial|pi|below zero|thirds"
    r"|to the power|times (?:the|its)|out of [a-z]+(?<!the)|is (?:not|wrong|incorrect))\b"
)
_UNDELIMITED_FORMULA = re.compile(r"[\\√π^²³]|\d[a-z]\b|\b[a-z] ?[-+*/] ?\w|\w ?[-+*/] ?[a-z]\b|\d ?[-+*×÷] ?\d")
_TEX_WORDS = re.compile(r"\\(?:text\w*|mbox|mathrm|begin|end|operatorname)\s*\{[^{}]*\}|\\[A-Za-z]+")
_WORD = re.compile(r"\b(?!(?:and|or|sqrt|sin|cos|tan|log|ln|exp|pi)\b)[A-Za-z]{3,}|\b(?:is|[Ss]o)\b|[\u4e00-\u9fff]{2}")
_CHOICE = re.compile(r"(?:(?i:option|choice) )?(?:\([A-J]\)|[A-E](?:\)|[.:] |\.?$))(?!.*\b[A-E]\b)")


@dataclass(frozen=True)
class Conclusion:
    """An answer's final statement. `values` has several entries if it is unknown which of them is the result."""

    statement: str
    values: list[str]
    # False if `values` were extracted from text that may not state a result.
    is_definite: bool = True
    # True if a box or a marker such as "Answer:" introduces `statement`.
    is_marked: bool = False
    # True if the whole answer is one value.
    is_bare: bool = False
    # False if the answer retracts `statement`, or ends inside its reasoning.
    is_complete: bool = True
    # The content of every box, which together may form the result.
    parts: list[str] = field(default_factory=list)

    @property
    def display_text(self) -> str:
        """`statement`, wrapped in math delimiters if it is bare TeX, as boxed content and reference answers are."""
        is_bare_tex = re.search(r"\\[A-Za-z%$!]|[\^_]", self.statement) and not _is_prose(self.statement)
        has_delimiters = re.search(r"(?<!\\)\$|\\[(\[]", self.statement)
        return rf"\({self.statement}\)" if is_bare_tex and not has_delimiters else self.statement


def extract_conclusion(text: str) -> Conclusion:
    text = _SPECIAL_TOKEN.sub("", _REASONING_END.split(text)[-1]).strip()
    if reasoning := _REASONING_START.search(text):
        if "<answer>" not in text[reasoning.end() :]:
            return Conclusion("", [], is_complete=False)
        text = text[text.rindex("<answer>") :]
    # A base model may continue with a question of its own after it has answered.
    first_result = min((match.end() for match in (_BOX.search(text), _MARKER.search(text)) if match), default=len(text))
    if question := _NEXT_QUESTION.search(text, first_result):
        answered_text = text[: question.start()].strip()
        first = _extract_last_conclusion(answered_text)
        if re.search(r"####|\\boxed|(?i:final answer|the answer is)|<answer>", answered_text):
            return first
        return replace(first, values=list(dict.fromkeys(first.values + _extract_last_conclusion(text).values)))
    return _extract_last_conclusion(text)


def _extract_last_conclusion(text: str) -> Conclusion:
    boxed, end = _extract_boxed_conclusion(text)
    conclusion = boxed
    if markers := list(_MARKER.finditer(text, end)):
        marker = markers[-1]
        following_text = re.split("</(?:final_)?answer>", text[marker.end() :][: 5 * MAX_STATEMENT_LENGTH])[0]
        if sentences := _split_sentences(following_text):
            is_definite = not (len(sentences) > 1 and _LIST_ITEM.match(sentences[0]))
            marked = replace(_parse_statement(sentences[0], is_definite), is_marked=True)
            is_list = not is_definite and _LIST_ITEM.match(sentences[1])
            if is_list or _HYPOTHESIS.search(text, max(marker.start() - 40, 0), marker.start()):
                marked = replace(marked, values=[])
            elif not marker["final"] and _starts_calculation(sentences):
                last_values = _parse_statement(sentences[-1], is_definite=False).values
                values = list(dict.fromkeys(marked.values + last_values)) if last_values else []
                marked = replace(marked, values=values, is_marked=False)
            if not boxed or marker["final"]:
                conclusion, end = marked, marker.end() + max(following_text.find(sentences[0]), 0) + len(sentences[0])
            elif re.search(r"\d", marked.statement) and len(marked.values) == 1:
                # Either the box or the later statement may be the result.
                conclusion = replace(boxed, values=list(dict.fromkeys(boxed.values + marked.values)))
    if conclusion:
        is_retracted = _RETRACTION.search(text, end)
        return replace(conclusion, values=[], is_complete=False) if is_retracted else conclusion
    sentences = _split_sentences(text[-5 * MAX_STATEMENT_LENGTH :])
    if len(sentences) > 1 and len(text) <= MAX_STATEMENT_LENGTH and not _is_prose(text) and "\\begin" in text:
        sentences = [text]  # A matrix written over several lines.
    if not sentences:
        return Conclusion("", [])
    last_sentence = sentences[-1]
    if len(sentences) == 1:
        return replace(_parse_statement(last_sentence, is_definite=True), is_bare=not _is_prose(last_sentence))
    is_conclusion = _CHOICE.fullmatch(last_sentence) or (
        _CONCLUSION_WORD.search(last_sentence) and not _PROOF_WORD.search(last_sentence)
    )
    return _parse_statement(last_sentence, bool(is_conclusion))


def _starts_calculation(sentences: list[str]) -> bool:
    """Return whether `sentences`, which follow "Answer:", are a whole solution and not a result."""
    is_step = "=" in sentences[0] or _is_prose(
        split_unit(normalize_value(sentences[0][:MAX_STATEMENT_LENGTH])).magnitude
    )
    return is_step and any(re.search(r"\d", sentence) for sentence in sentences[1:])


def _extract_boxed_conclusion(text: str) -> tuple[Conclusion | None, int]:
    """Return the content of the last box, joined with the boxes listed directly before it, and its end index."""
    contents: list[str] = []
    listed: list[str] = []
    alternatives: list[str] = []
    end, is_partial = 0, None
    while box := _BOX.search(text, end):
        close_index = _find_closing_brace(text, box.end()) if box[1] else box.end()
        if close_index is None:  # The text is truncated inside its last box.
            return Conclusion("", [], is_complete=False), len(text)
        content = text[box.end() : close_index].strip() if box[1] else box[2]
        gap, end = text[end : box.start()], close_index + bool(box[1])
        if not content:
            continue
        if not _BETWEEN_BOXES.fullmatch(gap):
            is_alternative = len(gap) < 40 and re.search(r"\bor\b|或", gap)
            alternatives, listed = listed if is_alternative else [], []
        if content not in listed[-1:]:
            listed.append(content)
        contents.append(content)
        is_partial = _BOX_PREFIX.search(gap[-20:]) or _BOX_SUFFIX.match(text, end)
    if not listed:
        return None, 0
    statement = ", ".join(listed)
    values = (
        [normalize_value(value) for value in (statement, *alternatives)]
        if len(statement) <= MAX_STATEMENT_LENGTH
        else []
    )
    if is_partial:
        values = []
    elif (unit := _BOX_UNIT.match(text, end)) and len(values) == 1 and parse_number(values[0]) is not None:
        values = [f"{values[0]} {unit[1]}"]
    parts = list(dict.fromkeys(contents))
    parts = parts if sum(map(len, parts)) <= MAX_STATEMENT_LENGTH else []
    return Conclusion(statement[:MAX_STATEMENT_LENGTH], values, is_marked=True, parts=parts), end


def _find_closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for token in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.start()
    return None


def _split_sentences(text: str) -> list[str]:
    text = _DISPLAY_MATH.sub(lambda math: " ".join(math[0].split()), text)
    sentences = _SENTENCE_END.split(re.sub(r"^(\W*[A-E]\.) (?=[A-Z])", "\\1\n", text))
    return [sentence.strip() for sentence in sentences if re.search(r"[\w∞∅]", sentence)]


def _is_prose(text: str) -> bool:
    return bool(_WORD.search(_TEX_WORDS.sub(" ", text)))


def _parse_statement(statement: str, is_definite: bool) -> Conclusion:
    if len(statement) > MAX_STATEMENT_LENGTH:
        return Conclusion(statement[-MAX_STATEMENT_LENGTH:], [])
    text = normalize_characters(re.sub(r"<<[^<>]*>>", "", statement))
    value = normalize_value(text)
    if value.endswith("?"):
        return Conclusion(statement, [])
    is_value = not _is_prose(split_unit(value).magnitude) or re.fullmatch("[A-Za-z]+", value) or _CHOICE.match(value)
    if is_value or (" " not in value and value.isascii()):
        return Conclusion(statement.strip("*: "), [value] if value else [], is_definite)
    bold_parts = [part for part in re.findall(r"\*\*(.+?)\*\*", text) if re.search(r"\d", part)]
    matches = list(_VALUES.finditer(text))
    start, end = 0, len(text)
    if len(bold_parts) == 1:
        start = text.index(f"**{bold_parts[0]}**")
        end = start + len(bold_parts[0]) + 4
    matches = [match for match in matches if start <= match.start() < end]
    # In "3 + 4 = 7 apples" only what follows the equals sign is a result.
    results = [match for match in matches if text[: match.start()].rstrip(" $").endswith(("=", "≈", "≃"))]
    if results and not re.search(r"\b(?:or|and)\b|或", text[results[0].end() : results[-1].start()]):
        start = results[-1].start()
        matches = [match for match in matches if match.start() >= start]
    # The numbers of a formula without delimiters, such as 3x + 1, are not its value.
    plain_text = _VALUES.sub(lambda match: re.sub(r"\\?\$", "", match["plain"] or " "), text[start:end])
    if _UNDELIMITED_FORMULA.search(plain_text) or any(
        _MODIFIER_BEFORE.search(text, 0, match.start()) or _MODIFIER_AFTER.match(text, match.end()) for match in matches
    ):
        return Conclusion(statement, [])
    values = [normalize_value(match[match.lastgroup or 0]) for match in matches]
    return Conclusion(statement, [value for value in dict.fromkeys(values) if value], is_definite)
