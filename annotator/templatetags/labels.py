from django import template
from django.utils.http import urlencode

from annotator.batches.models import Batch
from annotator.items.models import Content
from annotator.taxonomy import FAULTS, PRIMARY_SIDE, SIDES, Fault, Labels, Side, list_batch_sides, list_text_sides

register = template.Library()
_HUE_COUNT = 8  # the number of [data-hue] rules in mathvet.css


@register.filter(name="label_name")
def format_label_name(code: str | None, side: Side) -> str:
    return side.get_label_name(code)


@register.filter(name="label_code")
def get_label_code(labels: Labels | None, side: Side) -> str | None:
    return labels.get_code(side) if labels else None


@register.filter(name="side_index")
def get_side_index(side: Side) -> int:
    """Return the position of `side` in the table, which selects its colour in charts."""
    return list(SIDES).index(side.name)


@register.filter(name="fault_hue")
def get_fault_hue(fault: Fault) -> int:
    """Return the index of the colour of `fault` in badges."""
    return list(FAULTS).index(fault.name) % _HUE_COUNT


@register.filter(name="sides")
def list_sides(batch: Batch, content: Content | None = None) -> list[Side]:
    """Return the sides that `batch` asks for; with `content`, only those whose text it has."""
    sides = list_batch_sides(batch)
    return list_text_sides(content, sides) if content else sides


@register.simple_tag
def list_dependent_texts(content: Content, *judgements: Labels) -> list[tuple[Side, str]]:
    """Return (side, text) for each side but PRIMARY_SIDE that has a label in any of `judgements`."""
    return [
        (side, getattr(content, side.text_field))
        for side in SIDES.values()
        if side is not PRIMARY_SIDE and any(labels.get_code(side) for labels in judgements)
    ]


@register.filter(name="form_values")
def encode_form_values(labels: Labels) -> str:
    """Return `labels` as the query string that the labelling form would submit."""
    values = labels._asdict().items()
    return urlencode({name: "on" if value is True else value for name, value in values if value})


@register.inclusion_tag("annotator/label_badges.html")
def label_badges(labels: Labels) -> dict[str, object]:
    return {"labels": labels, "faults": labels.faults}
