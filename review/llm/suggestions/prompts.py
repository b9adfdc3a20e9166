"""Builds the prompt that requests a fix, and parses the reply."""

from collections.abc import Sequence

from annotator.taxonomy import Fault, Side
from review.llm.scoring.replies import strip_reasoning

_REFERENCE_FIELD, _REFERENCE_TAG = "reference_answer", "result"


def build_fix_prompt(
    texts: dict[str, str], faults: Sequence[Fault], notes: Sequence[str], wrong_step: str | None, *, include_types: bool
) -> str:
    """Return the prompt for correcting the texts that have `faults`. If `include_types`, it names their error types.

    The reference answer is withheld unless it is faulty, so that it can be used to check the new answer.
    """
    sides = [fault.side for fault in faults]
    shown_sides = dict.fromkeys(shown_side for side in sides for shown_side in side.chain)
    sections = [f"The {side.prompt_tag} below is faulty. Correct it, changing as little as you can." for side in sides]
    sections += [f"{side.prompt_heading}:\n{texts[side.text_field]}" for side in shown_sides]
    if include_types:
        labels = (side.labels_by_code[code] for side, code in faults)
        sections += [f"The kind of fault: {label.name}. {label.meaning}" for label in labels]
    if wrong_step:
        sections.append(f"The first wrong step:\n{wrong_step}")
    sections += [f"A reviewer's note: {note}" for note in notes]
    for tag in (side.prompt_tag for side in sides):
        sections.append(f"Write the whole corrected {tag} between <{tag}> and </{tag}>, in its own language and style.")
    if texts[_REFERENCE_FIELD] and any(side.determines_reference for side in sides):
        sections.append(f"Then write only its final value between <{_REFERENCE_TAG}> and </{_REFERENCE_TAG}>.")
    return "\n\n".join(sections)


def parse_fix_reply(reply: str, sides: Sequence[Side], has_reference: bool) -> dict[str, str]:
    """Return the corrected texts in `reply` by field name, or {} unless it has a complete element for all `sides`."""
    reply, changes = strip_reasoning(reply), {}
    tags = {side.text_field: side.prompt_tag for side in sides}
    if has_reference and any(side.determines_reference for side in sides):
        tags[_REFERENCE_FIELD] = _REFERENCE_TAG
    for field_name, tag in tags.items():
        before, closing_tag, _after = reply.rpartition(f"</{tag}>")
        _before, opening_tag, text = before.rpartition(f"<{tag}>")
        if opening_tag and closing_tag and text.strip():
            changes[field_name] = text.strip()
    return changes if all(side.text_field in changes for side in sides) else {}
