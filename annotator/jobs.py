"""Imports the modules that register jobs, so that a worker finds every kind."""

# ruff: noqa: F401
import annotator.importing.jobs
import annotator.labelling.settling
import annotator.team.actions
