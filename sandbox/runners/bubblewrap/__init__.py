"""The runner for Linux: this installation's Python and the host's programs, read-only, in new namespaces."""
