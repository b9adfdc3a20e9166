"""Renders a question or an answer without altering its content, and splits an answer into steps. See docs/math.md."""

from annotator.rendering.excerpts import build_excerpt
from annotator.rendering.markdown import render_markdown
from annotator.rendering.steps import split_steps

__all__ = ["build_excerpt", "render_markdown", "split_steps"]
