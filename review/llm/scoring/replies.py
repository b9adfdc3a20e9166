"""Parses a label from a model's reply. An ambiguous reply gives OTHER, never a guess."""

import contextlib
import json
import re
import unicodedata

from annotator.importing.file_labels import LABEL_ALIASES, UNTYPED_ERROR
from annotator.taxonomy import CORRECT, ERROR, FAULTS, OTHER
from review.reports.agreement.six_views import AgreementView


def _compile_keywords(english: str, chinese: str = "") -> re.Pattern[str]:
    """Compile a pattern that matches `english` as whole words, and `chinese`, which has no word
    boundaries, anywhere.
    """
    return re.compile(f"(?<![a-z])(?:{english})(?![a-z])" + (f"|{chinese}" if chinese else ""))


_ERROR_TYPE_BY_NAME = {
    name.replace("_", " "): code
    for _side, code in FAULTS.values()
    if code != UNTYPED_ERROR
    for name in (code, *LABEL_ALIASES[code])
}
_ERROR_TYPE_PATTERN = re.compile("|".join(sorted(map(re.escape, _ERROR_TYPE_BY_NAME), key=len, reverse=True)))
_LABEL_BY_LITERAL = {
    **dict.fromkeys(("correct", "right", "true", "yes", "ok", "1", "1.0", "no error", "no errors", "正确"), CORRECT),
    **dict.fromkeys(("incorrect", "not correct", "wrong", "error", "false", "no", "0", "0.0", "错误", "不正确"), ERROR),
}

_MARKUP_PATTERN = re.compile(r"\\(?:text|math)[a-z]*|\\[()\[\]]|[*_`\"“”#$\\{}\[\]]|(?<![a-z])'|'(?![a-z])")
_VERDICT_PREFIX_PATTERN = re.compile(r"verdict ?(?:[:=>\n–—]|- )")
_CONCLUSION_PREFIX_PATTERN = re.compile(r"(?:judge?ment|结论|判断|判定) ?:|verdict is(?![a-z])")
# These also introduce the math problem's answer, so they count only before a label, and never overrule a verdict.
_WEAK_PREFIX_PATTERN = re.compile(r"(?:result|conclusion|final answer|label|error type|错误类型) ?:|boxed")
# The prompt's own instruction, repeated: "Verdict: correct" or "Verdict: incorrect".
_INSTRUCTION_PATTERN = re.compile(
    r"verdict ?: ?[a-z ]{1,30}?(?: ?(?:or|/) ?verdict ?: ?[a-z]+(?: error)?)+"
    r"| ?\((?:in)?correct ?(?:or|/) ?(?:in)?correct\)"
)
# A label as the name of a boolean field: "Correct: no", "Error: none".
_BOOLEAN_FIELD_PATTERN = re.compile(
    r"(?:^|(?<=[:,.] ))(?: ?is )? ?(?P<name>(?:in)?correct|wrong|errors?) ?[:=] ?(?P<value>true|yes|false|no|none)"
    r"(?= ?(?:[.,;]|$))",
    re.MULTILINE,
)
_REASONING_START_PATTERN = re.compile(r"<think(?:ing)?>|\[THINK\]")
_REASONING_END_PATTERN = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_SENTENCE_PATTERN = re.compile(r"[^.!?\n。]+\??")
_CLAUSE_END_PATTERN = re.compile(r"[,;:]|但| (?:so|but|and|because|since) ")

_ERROR_PATTERN = _compile_keywords(
    "in-? ?correct|wrong|invalid|flawed|erroneous"
    "|(?:there (?:is|are)|contains?|has|makes?|made|found) (?:[a-z]+ ){0,2}(?:errors?|mistakes?)",
    "错误|有误|不对",
)
# A negation covers a whole list: "no logic errors, computing errors, or expression errors".
_NEGATED_ERROR_PATTERN = _compile_keywords(
    "(?:no|neither|without|free (?:of|from)|(?:not|[a-z]{2,5}n't) (?:find|see|contain|have|detect)(?: any?| a)?) "
    "(?:(?!(?:but|however|yet|only|just|except|though|doubt|there|is|are|was|has|have|an?|one|the|it|this|so|in) )"
    "(?:or an? |nor an? )?[a-z]++(?: ?[,/] ?| )){0,14}"
    f"(?:{_ERROR_TYPE_PATTERN.pattern}|error|mistake|issue|flaw)s?"
    f"|(?:{_ERROR_TYPE_PATTERN.pattern})s? ?: ?(?:none|no)(?= ?(?:[^a-z ]|$))"
    "|(?:not|nothing|nothing is) (?:incorrect|wrong)",
    r"(?:没有|无(?!法)|不存在|未发现)(?:(?!但)[\w、]){0,20}错误",
)
_DOUBTED_ERROR_PATTERN = re.compile(
    r"(?:(?:not|n't) (?:think|believe|mean|make)|no (?:step|part|line)|nothing|none of|n't(?= wrong| incorrect))"
    r".{0,40}(?:incorrect|wrong|invalid|error|mistake)"
)
# Matches "correct" as a predicate ("it is correct"), not as an attribute ("the correct answer is 5").
_CORRECT_PREDICATE_PATTERN = re.compile(
    r"(?<![a-z])correct(?= ?(?:[^a-z ]|$)| (?:and|as|because|since|so|in|given|based|overall)(?![a-z]))"
    "|正确(?!的?[答解结做])"
)
_CORRECT_WORD_PATTERN = _compile_keywords("correct", "正确")
_NEGATION_PATTERN = _compile_keywords(
    "not|no|non|never|neither|nor|none|nothing|cannot|[a-z]{2,6}n't|isnt|hardly|partly|partially|almost|nearly|mostly"
    "|far from|less than|anything but|rather than|instead of|unlikely|doubt|fails?|false",
    "不|非|没有|部分|未",
)
_UNCERTAINTY_PATTERN = _compile_keywords(
    "if|whether|unless|assuming|would|could|might|may|(?:in)?correct ?(?:or|/)|or (?:in)?correct"
    "|(?:cannot|not|[a-z]{2,5}n't|unable to|able to|impossible to|hard to|difficult to|no way to|enough [a-z]+ to) "
    "(?:[a-z]+ly |be )?(?:verif|confirm|determin|tell|say|know|judg|check|conclud|guarantee|sure|certain|clear)[a-z]*"
    "|unsure|uncertain",
    "是否|无法(?:确|判|验|核)|不能确|不确定",
)
_LEADING_LABEL_PATTERN = re.compile(
    r"(?:(?:the |this )?(?:answer|solution|problem|question|it) is |(?:答案|解答|题目)是?)?"
    r"(?:(?P<correct>(?:fully |completely |entirely )?(?:correct|right|valid)|正确"
    r"|no (?:error|mistake)s?(?: found)?|error[- ]free|not (?:incorrect|wrong)|没有错误)"
    r"|in-? ?correct|not correct|wrong|invalid|error|不正确|错误|有误)"
    r"(?= ?(?:[^\w ]|$)| (?:and|as|because|since|due|with|without|but|even|though|although|overall)(?![a-z]))"
)
_ALTERNATIVE_PATTERN = re.compile(r"[ ,]*(?:or |[/|?]|或)")
_OPPOSITE_LABEL_PATTERN = re.compile(r"[,;>→~] ?(?:incorrect|wrong)(?= ?(?:[^\w ]|$))")  # "correct -> incorrect"
_CONTRAST_PATTERN = _compile_keywords("but|however|except|apart from|aside from", "但")
_CONDITION_PATTERN = _compile_keywords("if|unless|assuming|provided|only")
_RETRACTION_PATTERN = _compile_keywords(
    "wait|hmm+|hold on|let me (?:re[a-z]+|check|double|verify|think)|on second thought|scratch that", "等等"
)
_REVISION_PATTERN = _compile_keywords(
    "corrected|fixed|(?:after|with) (?:the )?(?:fix|correction)|initial|tentative|preliminary"
)
_PART_PATTERN = re.compile(r"(?:(?:step|part|line) ?\d*\W*|</)$")  # "Step 2 verdict:", or a closing tag
# These cancel a CORRECT label but not an ERROR label: "it appears to be incorrect".
_HEDGE_PATTERN = _compile_keywords("should|to be")
_ITEM_SUBJECT_PATTERN = _compile_keywords(
    "answer|solution|response|question|problem|it|this|everything", "答案|解答|问题|题目"
)
_STEP_SUBJECT_PATTERN = _compile_keywords("step|part|line", "步")
_CONCLUSION_PATTERN = _compile_keywords(
    "therefore|thus|hence|so|overall|actually|in conclusion|after all", "因此|所以|综上"
)


def parse_result(task: AgreementView, result: str) -> str:
    """Parse `result`, which should be a label in any of its spellings. Fall back to `parse_reply`."""
    return _parse_literal_label(task, _normalize_text(result).strip(" .\n")) or parse_reply(task, result)


def parse_reply(task: AgreementView, reply: str, *, truncated: bool = False) -> str:
    """Return the label in `reply`. Precedence: an explicit verdict, a standalone label, then prose; the last of a kind
    wins.

    If `truncated`, only a verdict that opens the answer counts: a later one may be a tentative step of reasoning whose
    <think> tag was part of the prompt.
    """
    if (structured_reply := _parse_structured_reply(reply)) and not truncated:
        return _parse_literal_label(task, _normalize_text(structured_reply["verdict"]).strip(" .")) or parse_reply(
            task, f"Verdict: {structured_reply['verdict']}"
        )
    text = _INSTRUCTION_PATTERN.sub(" ", _normalize_text(strip_reasoning(reply))).strip()
    text = _BOOLEAN_FIELD_PATTERN.sub(_convert_boolean_field, text)
    if truncated and (not _VERDICT_PREFIX_PATTERN.match(text) or _RETRACTION_PATTERN.search(text)):
        return OTHER
    verdicts = _list_statements(text, _VERDICT_PREFIX_PATTERN)
    if verdicts and (label := _parse_verdict(task, verdicts[-1])):
        return label
    if truncated or (verdicts and task.granularity == "detection"):
        return OTHER
    for statement in reversed(_list_statements(text, _CONCLUSION_PREFIX_PATTERN)):
        if (label := _parse_verdict(task, statement)) not in (None, OTHER):
            return str(label)
    for statement in reversed(_list_statements(text, _WEAK_PREFIX_PATTERN)):
        if label := _parse_leading_label(task, statement):
            return label
    sentences = [sentence for raw_sentence in _SENTENCE_PATTERN.findall(text) if (sentence := raw_sentence.strip(" -"))]
    if len(sentences) == 1 and (label := _parse_literal_label(task, sentences[0], allow_numbers=False)):
        return label
    return _parse_detection_label(sentences) if task.granularity == "detection" else _parse_error_type(task, sentences)


def _convert_boolean_field(field: re.Match[str]) -> str:
    is_correct = (field["name"] == "correct") == (field["value"] in ("true", "yes"))
    return "incorrect" if not is_correct else "no errors" if field["name"].startswith("error") else "correct"


def _parse_structured_reply(reply: str) -> dict[str, str] | None:
    """Return `reply` as a dict if it is a JSON object with a verdict, with or without a Markdown fence."""
    text = strip_reasoning(reply).strip().strip("`").removeprefix("json")
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(text, strict=False)
        if isinstance(value, dict) and isinstance(value.get("verdict"), str):
            return value
    return None


def format_reply(reply: str) -> str:
    """Return a structured `reply` as readable text, and any other unchanged."""
    fields = _parse_structured_reply(reply)
    if not fields or fields.keys() != {"reasoning", "verdict"}:
        return reply
    return f"{fields['reasoning']}\n\nVerdict: {fields['verdict']}".strip().encode(errors="replace").decode()


def strip_reasoning(reply: str) -> str:
    """Remove the <think> block of a reasoning model from `reply`. An unclosed block means that no answer followed."""
    return _REASONING_START_PATTERN.split(_REASONING_END_PATTERN.split(reply)[-1])[0]


def _normalize_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.sub(r"[^\S\n]+", " ", _MARKUP_PATTERN.sub(" ", text))


def _parse_literal_label(task: AgreementView, text: str, *, allow_numbers: bool = True) -> str | None:
    """Return the label if `text` is exactly one of its spellings, or None."""
    if code := _ERROR_TYPE_BY_NAME.get(text):
        return ERROR if task.granularity == "detection" else code if code in task.categories else OTHER
    if task.granularity == "type" or (not allow_numbers and text[:1].isdigit()):
        return None
    return _LABEL_BY_LITERAL.get(text)


def _list_statements(text: str, prefix_pattern: re.Pattern[str]) -> list[str]:
    """Return the sentence after each `prefix_pattern` in `text`, unless it is hypothetical or concerns only a part."""
    statements = []
    for prefix in prefix_pattern.finditer(text):
        sentence_start = re.split(r"[.!?\n。]", text[max(0, prefix.start() - 200) : prefix.start()])[-1].lstrip()
        if _CONDITION_PATTERN.match(sentence_start.removeprefix("only ")):
            continue
        clause_start = sentence_start.rpartition(",")[2]
        if any(pattern.search(clause_start) for pattern in (_UNCERTAINTY_PATTERN, _REVISION_PATTERN, _PART_PATTERN)):
            continue
        if sentence := re.search(r"\w[^.!?\n。]*\??", text[prefix.end() : prefix.end() + 1000]):
            statements.append(sentence[0].strip())
    return statements


def _parse_verdict(task: AgreementView, statement: str) -> str | None:
    if label := _parse_leading_label(task, statement):
        return label
    if task.granularity == "detection":
        return _classify_sentence(statement)
    if error_types := _find_error_types(task, statement):
        return error_types.pop() if len(error_types) == 1 else OTHER
    return None if _classify_sentence(statement) == ERROR else OTHER  # "incorrect" leaves the type to the other text


def _parse_leading_label(task: AgreementView, statement: str) -> str | None:
    """Return the label that opens `statement`, or OTHER if the rest withdraws it. An explanation never reverses it."""
    if match := _ERROR_TYPE_PATTERN.match(statement):
        label = _parse_literal_label(task, match[0])
        if task.granularity == "type" and _ERROR_TYPE_PATTERN.match(
            statement[match.end() :].lstrip("s, ").removeprefix("and ")
        ):
            return OTHER
    elif task.granularity == "detection" and (match := _LEADING_LABEL_PATTERN.match(statement)):
        label = CORRECT if match["correct"] else ERROR
    else:
        return None
    rest = statement[match.end() :]
    if _ALTERNATIVE_PATTERN.match(rest) or _RETRACTION_PATTERN.search(rest):
        return OTHER
    if label == CORRECT:
        exception = " ".join(_CONTRAST_PATTERN.split(_NEGATED_ERROR_PATTERN.sub(" ", rest))[1:])
        is_contradicted = _ERROR_PATTERN.search(exception) or re.search("error|mistake", exception)
        if is_contradicted or _OPPOSITE_LABEL_PATTERN.search(rest) or _CONDITION_PATTERN.match(rest.lstrip(" ,(-")):
            return OTHER
    return label


def _classify_sentence(sentence: str) -> str | None:
    sentence = _NEGATED_ERROR_PATTERN.sub(" ", sentence)
    if sentence.endswith("?"):
        return None
    clauses = [clause for clause in _CLAUSE_END_PATTERN.split(sentence) if not _UNCERTAINTY_PATTERN.search(clause)]
    for clause in clauses:
        correct_match, negation_match = _CORRECT_WORD_PATTERN.search(clause), _NEGATION_PATTERN.search(clause)
        if _DOUBTED_ERROR_PATTERN.search(clause):
            continue
        if _ERROR_PATTERN.search(clause) or (
            correct_match and negation_match and negation_match.start() < correct_match.start()
        ):
            return ERROR
        if not negation_match and _ERROR_TYPE_PATTERN.search(clause):
            return ERROR
    if _NEGATION_PATTERN.search(sentence) or any(
        pattern.search(sentence) for pattern in (_UNCERTAINTY_PATTERN, _HEDGE_PATTERN, _STEP_SUBJECT_PATTERN)
    ):
        return None
    return CORRECT if _CORRECT_PREDICATE_PATTERN.search(sentence) else None


def _parse_detection_label(sentences: list[str]) -> str:
    classified = [(sentence, label) for sentence in sentences if (label := _classify_sentence(sentence))]
    literal_labels = [label for sentence, label in classified if sentence in _LABEL_BY_LITERAL]
    if not classified:
        return OTHER
    last_sentence, label = classified[-1]
    trailing_text = _NEGATED_ERROR_PATTERN.sub(
        " ", " ".join(sentences[len(sentences) - sentences[::-1].index(last_sentence) :])
    )
    if label == CORRECT and _ERROR_PATTERN.search(trailing_text):
        return OTHER  # "The method is correct. The sum may be wrong."
    error_sentences = [sentence for sentence, sentence_label in classified if sentence_label == ERROR]
    if literal_labels and (
        last_sentence in _LABEL_BY_LITERAL or literal_labels[-1] == label or literal_labels[-1] == ERROR
    ):
        return literal_labels[-1]
    if label == ERROR or not error_sentences:
        return OTHER if literal_labels else label
    # CORRECT after ERROR often refers to one step only: "It is incorrect. The first sum is correct."
    if _ITEM_SUBJECT_PATTERN.search(last_sentence) and _CONCLUSION_PATTERN.search(last_sentence):
        return CORRECT
    return OTHER if _ITEM_SUBJECT_PATTERN.search(last_sentence) else ERROR


def _find_error_types(task: AgreementView, sentence: str) -> set[str]:
    error_types = set()
    for clause in _CLAUSE_END_PATTERN.split(_NEGATED_ERROR_PATTERN.sub(" ", sentence)):
        negation_match = _NEGATION_PATTERN.search(_ERROR_TYPE_PATTERN.sub(lambda name: " " * len(name[0]), clause))
        affirmative_text = clause[: negation_match.start()] if negation_match else clause
        error_types |= {_ERROR_TYPE_BY_NAME[name] for name in _ERROR_TYPE_PATTERN.findall(affirmative_text)}
    return error_types.intersection(task.categories)


def _parse_error_type(task: AgreementView, sentences: list[str]) -> str:
    literal_labels = [code for sentence in sentences if (code := _ERROR_TYPE_BY_NAME.get(sentence)) in task.categories]
    if len(set(literal_labels)) == 1:
        return str(literal_labels[0])
    for sentence in reversed(sentences):
        if error_types := _find_error_types(task, sentence):
            return error_types.pop() if len(error_types) == 1 else OTHER
    return OTHER
