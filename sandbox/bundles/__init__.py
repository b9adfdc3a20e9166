"""Conversion between a task's files and its gzip tar bundle. This package never writes task files
to disk or runs them.
"""

from sandbox.bundles.members import MAX_BYTES, MAX_FILES, Files, InvalidBundleError, validate_path
from sandbox.bundles.packing import compute_digest, pack_bundle, repack_bundle, unpack_bundle

__all__ = [
    "MAX_BYTES",
    "MAX_FILES",
    "Files",
    "InvalidBundleError",
    "compute_digest",
    "pack_bundle",
    "repack_bundle",
    "unpack_bundle",
    "validate_path",
]
