"""Production settings with a temporary MATHVET_HOME, so that tests never modify a real site."""

import atexit
import os
import shutil
import tempfile

os.environ["MATHVET_HOME"] = tempfile.mkdtemp(prefix="mathvet-test-")
atexit.register(shutil.rmtree, os.environ["MATHVET_HOME"], ignore_errors=True)
for name in ("CELERY_BROKER_URL", "MATHVET_URL"):
    os.environ.pop(name, None)

from mathvet.settings import *  # noqa: E402, F403
from mathvet.settings import DATABASES, MATHVET_HOME  # noqa: E402

if DATABASES["default"]["ENGINE"] == "mathvet.db.sqlite":
    # Use a database file so that threads and a server subprocess can share it.
    DATABASES["default"]["TEST"] = {"NAME": str(MATHVET_HOME / "test.sqlite3")}
