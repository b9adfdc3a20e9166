"""The files that a repair copies into a task. They run in the task's image, never in MathVet."""
