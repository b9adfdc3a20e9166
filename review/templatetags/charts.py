"""Small SVG charts, one per table row. Coordinates are percentages, so a chart scales but its text does not."""

from typing import Any

from django import template

from mathvet.templatetags.ui import EMPTY_PLACEHOLDER, format_percent
from review.reports.agreement.axes import Axis
from review.reports.agreement.intervals import Estimate

register = template.Library()


@register.filter
def format_coefficient(value: float | None, digits: int = 2) -> str:
    return f"{value:z.{digits}f}".replace("-", "−") if isinstance(value, int | float) else EMPTY_PLACEHOLDER


@register.filter
def to_svg_length(proportion: float) -> str:
    """Return `proportion` of the chart's width, clamped to [0, 1], as an SVG percentage length."""
    return f"{min(max(proportion, 0), 1):.2%}"


@register.inclusion_tag("review/charts/axis.html")
def render_axis_labels(axis: Axis) -> dict[str, Any]:
    tick_labels = [format_percent(tick) if axis.in_percent else format_coefficient(tick, 1) for tick in axis.ticks]
    return {
        "ticks": [
            (to_svg_length(axis.normalize_value(tick)), label)
            for tick, label in zip(axis.ticks, tick_labels, strict=True)
        ]
    }


@register.inclusion_tag("review/charts/interval.html")
def render_interval_chart(estimate: Estimate | None, axis: Axis) -> dict[str, Any]:
    positions = (
        {name: to_svg_length(axis.normalize_value(value)) for name, value in estimate._asdict().items()}
        if estimate
        else {}
    )
    return {"grid": [to_svg_length(axis.normalize_value(tick)) for tick in axis.ticks], **positions}


@register.inclusion_tag("review/charts/bounds.html")
def render_proportion_bounds(estimate: Estimate | None, digits: int = 1) -> dict[str, str]:
    return (
        {"low": format_percent(estimate.low, digits), "high": format_percent(estimate.high, digits)} if estimate else {}
    )


@register.inclusion_tag("review/charts/bounds.html")
def render_kappa_bounds(ci95: tuple[float, float] | None) -> dict[str, str]:
    return {"low": format_coefficient(ci95[0]), "high": format_coefficient(ci95[1])} if ci95 else {}


@register.filter
def format_progress(proportion: float) -> str:
    """Format `proportion` as a percentage, capped at 99% unless it is exactly 1."""
    return format_percent(proportion if proportion == 1 else min(proportion, 0.99))
