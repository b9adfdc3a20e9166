"""Prompts for a judge. They use the same labels and definitions as the annotators."""

import re
from typing import Any

from annotator.taxonomy import CORRECT
from mathvet.errors import UserError
from mathvet.translation import gettext as _
from review.reports.agreement.six_views import AgreementView

MAX_PROMPT_LENGTH = 50_000
_PLACEHOLDER_PATTERN = re.compile(r"\{(question|answer|reference_answer)\}")


def build_default_prompt(task: AgreementView) -> str:
    assert task.scoring
    error_labels = (label for label in task.side.labels if label.code != CORRECT)
    error_definitions = "\n".join(f"- {label.code}: {label.meaning}" for label in error_labels)
    item_template = "\n\n".join(f"{side.prompt_heading}:\n{{{side.text_field}}}" for side in task.side.chain)
    verdict_lines = " or ".join(f'"Verdict: {choice}"' for choice in _list_choices(task))
    return (
        f"{task.scoring.instruction} one of these faults:\n{error_definitions}\n\n"
        f"{item_template}\n\n"
        f"Give your reasons briefly. Then end with a line that reads {verdict_lines}."
    )


def _list_choices(task: AgreementView) -> list[str]:
    return ["correct", "incorrect"] if task.granularity == "detection" else list(task.categories)


def build_reply_schema(task: AgreementView) -> dict[str, Any]:
    """Return the JSON schema of a structured reply. `reasoning` comes first, so that it informs the verdict."""
    properties = {"reasoning": {"type": "string"}, "verdict": {"type": "string", "enum": _list_choices(task)}}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def validate_prompt(task: AgreementView, prompt: str) -> str:
    prompt = prompt.replace("\r\n", "\n").strip() or build_default_prompt(task)
    if len(prompt) > MAX_PROMPT_LENGTH:
        raise UserError(_("A prompt can have up to %(limit)d characters.") % {"limit": MAX_PROMPT_LENGTH})
    for field_name in (side.text_field for side in task.side.chain):
        if f"{{{field_name}}}" not in prompt:
            raise UserError(_("The prompt needs %(blank)s, where that text goes.") % {"blank": f"{{{field_name}}}"})
    return prompt


def render_prompt(prompt: str, texts: dict[str, str | None]) -> str:
    """Substitute `texts` into `prompt` in one pass, so that braces in an item's text are never
    treated as placeholders.
    """
    return _PLACEHOLDER_PATTERN.sub(lambda match: texts[match[1]] or "", prompt)
