"""Built-in template filters and tags; they need no {% load %}."""

from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

register = template.Library()

EMPTY_PLACEHOLDER = "–"


@register.filter
def format_number(value: int | None) -> str:
    return EMPTY_PLACEHOLDER if value is None else f"{int(value or 0):,}"


@register.filter
def format_percent(fraction: float | None, digits: int = 0) -> str:
    return f"{fraction:.{digits}%}" if isinstance(fraction, int | float) else EMPTY_PLACEHOLDER


@register.filter
def format_duration(seconds: float | None) -> str:
    if not isinstance(seconds, int | float):
        return EMPTY_PLACEHOLDER
    if seconds < 90:
        return _("%(seconds)d s") % {"seconds": round(seconds)}
    if seconds < 90 * 60:
        return _("%(minutes)d min") % {"minutes": round(seconds / 60)}
    return _("%(hours).1f h") % {"hours": seconds / 3600}


@register.filter(expects_localtime=True)
def format_time(time: datetime | None) -> str:
    """Format `time` with its UTC offset, because zone abbreviations such as CST are ambiguous."""
    return f"{time:%Y-%m-%d %H:%M UTC%:z}".removesuffix("+00:00") if time else EMPTY_PLACEHOLDER


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, text: str, url_name: str, *arguments: Any) -> str:
    """Render a link, with aria-current="page" if its URL is the request's path or an ancestor of it."""
    url = reverse(url_name, args=arguments)
    path = context["request"].get_full_path().partition("?")[0]
    is_current = path == url or (path.startswith(url) and url_name not in ("home", "batch"))
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if is_current else "false", text)


@register.simple_tag
def lazy_panel(url_name: str, *arguments: Any) -> str:
    """Render a placeholder that htmx replaces with the response of `url_name`. An empty response removes it."""
    url = reverse(url_name, args=arguments)
    # Do not inherit hx-sync or hx-include: the request must not queue behind an enclosing form, nor submit it.
    isolation_attributes = 'hx-target="this" hx-swap="outerHTML" hx-sync="this:drop"'
    return format_html(f'<div hidden hx-get="{{}}" hx-trigger="load" {isolation_attributes}></div>', url)
