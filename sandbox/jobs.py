"""Imports the modules that register jobs, so that a worker finds every kind."""

# ruff: noqa: F401
import sandbox.evidence.jobs
import sandbox.verifiers.audit.jobs
import sandbox.verifiers.generation.actions
import sandbox.verifiers.reward_functions.jobs
import sandbox.verifiers.tasks.actions
