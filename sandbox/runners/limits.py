"""Resource limits of one run."""

import os
from dataclasses import dataclass

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    seconds: int = 600  # applies to the solution and the verifier separately; caps task.toml's timeouts
    memory_mb: int = 2048
    processes: int = 128
    disk_mb: int = 256
    output_mb: int = 16

    @classmethod
    def from_environment(cls) -> Limits:
        """Read each field from the environment variable MATHVET_SANDBOX_<FIELD>, if it is set."""
        overrides = {}
        for field in cls.__dataclass_fields__:
            name = f"MATHVET_SANDBOX_{field.upper()}"
            if value := os.environ.get(name):
                if not value.isdecimal() or int(value) == 0:
                    raise UnavailableError(_("%(name)s must be a whole number above 0.") % {"name": name})
                overrides[field] = int(value)
        return cls(**overrides)
