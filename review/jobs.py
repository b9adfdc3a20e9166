"""Imports the modules that register jobs, so that a worker finds every kind."""

# ruff: noqa: F401
import review.exports.jobs
import review.exports.pushing
import review.fixes.checks
import review.fixes.repairs.acceptance
import review.fixes.repairs.generation
import review.llm.judges.actions
import review.llm.scoring.actions
import review.llm.suggestions.actions
