"""The runner for macOS and Windows, and for tasks that need their own image."""
