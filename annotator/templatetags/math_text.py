"""`{{ text|typeset_math }}` renders a question or an answer as HTML for static/js/math.js."""

from django import template
from django.utils.safestring import SafeString, mark_safe

from annotator.rendering import build_excerpt, render_markdown
from annotator.rendering.steps import has_conflicting_numbers, has_step_number

register = template.Library()
register.filter(has_conflicting_numbers)
register.filter(has_step_number)

EXCERPT_LENGTH = 150


@register.filter
def typeset_math(text: object) -> SafeString:
    return mark_safe(f'<div class="prose">{render_markdown("" if text is None else str(text))}</div>')


@register.filter
def typeset_document(text: str) -> SafeString:
    """Render guidelines, which also get links, italics and quotes."""
    return mark_safe(f'<div class="prose">{render_markdown(text, is_document=True)}</div>')


@register.filter
def typeset_excerpt(text: str) -> SafeString:
    """Render about the first EXCERPT_LENGTH characters of `text`, for list pages."""
    return typeset_math(build_excerpt(text, EXCERPT_LENGTH))
