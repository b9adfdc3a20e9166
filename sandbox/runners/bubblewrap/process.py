"""Starts bubblewrap and communicates with the program inside it."""

import json
import marshal
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _
from sandbox.runners.bubblewrap.layout import DEFAULT_VARIABLES, PREFIX, PYTHON_PATH, USER_ID, build_layout
from sandbox.runners.limits import MIB, Limits
from sandbox.runners.steps import StepResult

# The supervisor enforces timeouts. This margin only bounds the wait for a hung supervisor.
_GRACE_SECONDS = 60
_MAX_REPLY_BYTES = 32 * MIB
# The last line of a traceback. An error with an errno comes from the kernel, as when it denies a namespace.
_PYTHON_ERROR = re.compile(r"[\w.]+Error: (?!\[Errno)")
# Makes glibc allocate a zygote's heap contiguously, so that it fits huge pages (inside/heap.py). Runs do not inherit
# these variables.
_CONTIGUOUS_HEAP_VARIABLES = {"MALLOC_TOP_PAD_": str(12 * MIB), "MALLOC_MMAP_THRESHOLD_": str(MIB)}


def start_sandbox(program: str, channel: socket.socket, limits: Limits, **settings: Any) -> subprocess.Popen[bytes]:
    """Run `main(settings)` of a module in `inside`, as the first process of a new sandbox, with `channel` as stdin.

    The program ends, and the sandbox with it, once the channel's other end is closed.
    """
    bwrap = shutil.which("bwrap")
    if sys.platform != "linux":
        raise UnavailableError(_("bubblewrap runs only on Linux."))
    if bwrap is None:
        raise UnavailableError(_("bubblewrap is not installed. Install it, for example with “apt install bubblewrap”."))
    layout = build_layout(limits.disk_mb * MIB)
    layout.add_arguments("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try")
    layout.add_arguments("--hostname", "sandbox", "--as-pid-1", "--new-session", "--chdir", "/", "--cap-drop", "ALL")
    if os.geteuid() == 0:
        # Only root can access an interpreter under /root, so the program inside drops the privileges.
        for capability in ("SETUID", "SETGID", "SYS_ADMIN", "SYS_CHROOT"):
            layout.add_arguments("--cap-add", f"CAP_{capability}")
        settings["become"] = _choose_unused_user_id(program)
    else:
        layout.add_arguments("--unshare-user", "--uid", USER_ID, "--gid", USER_ID)
        layout.add_arguments(*["--disable-userns"] * (program == "supervisor"))
    settings |= {"shared": layout.shared_paths, "user_id": USER_ID, "limits": vars(limits)}
    code = f"import sys; sys.path.append('{PREFIX}/code'); from mathvet_inside.{program} import main; sys.path.pop()"
    try:
        return subprocess.Popen(
            [bwrap, *layout.arguments, PYTHON_PATH, "-I", "-c", f"{code}; main({settings!r})"],
            env=DEFAULT_VARIABLES | _CONTIGUOUS_HEAP_VARIABLES if program == "zygote" else DEFAULT_VARIABLES,
            stdin=channel.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=layout.descriptors,
            start_new_session=True,
        )
    except OSError as error:
        raise build_sandbox_error(str(error)) from error
    finally:
        layout.close()
        channel.close()


def send_request(channel: socket.socket, request: dict[str, Any]) -> list[StepResult] | None:
    """Send `request` to a supervisor and return its results, or None if it gave no reply. The reply is parsed as JSON,
    never executed.
    """
    channel.settimeout(sum(step["seconds"] for step in request["steps"]) + _GRACE_SECONDS)
    try:
        channel.sendall(marshal.dumps(marshal.dumps(request)))
        with channel.makefile("rb") as replies:
            reply = json.loads(replies.readline(_MAX_REPLY_BYTES))
    except OSError, ValueError:
        return None
    return [
        StepResult(
            output=result["output"].encode("latin-1"),
            exit_code=result["exit_code"],
            stop_reason=result["stop"],
            files={name: None if text is None else text.encode("latin-1") for name, text in result["files"].items()},
        )
        for result in reply
    ]


def wait_for_exit(process: subprocess.Popen[bytes]) -> str:
    """Wait for `process`, whose channel must be closed, and return the last line of its output."""
    try:
        output = process.communicate(timeout=10)[0]
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return ""
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def build_sandbox_error(error_message: str) -> UnavailableError:
    if "Unknown option" in error_message:
        advice = _("Install bubblewrap 0.8 or later.")
    elif "Permission denied" in error_message and "bwrap" not in error_message:
        advice = _("Make Python and its packages readable by every user.")
    elif _PYTHON_ERROR.match(error_message):
        advice = _("Python failed inside the sandbox. Check the installation of Python and of MathVet's requirements.")
    else:
        advice = _(
            "It needs the right to make namespaces: on Ubuntu 24.04, give /usr/bin/bwrap an AppArmor profile that "
            "allows “userns”; in a container, see docs/sandbox.md."
        )
    message = _("bubblewrap failed (%(complaint)s). %(advice)s")
    return UnavailableError(message % {"complaint": error_message or _("no message"), "advice": advice})


def _choose_unused_user_id(program: str) -> int:
    """Return a user id that no account or other run uses, because the kernel's process limit is per user."""
    *_rest, first_id, _outside, id_count = map(int, Path("/proc/self/uid_map").read_text().split())
    span = min(id_count // 16, 1 << 22)  # Thread ids stay below 2**22. A container may have as few as 65,536 users.
    lowest_id = first_id + min(id_count, 1 << 31) - 2 * span
    # The processes of a zygote's runs are counted per user namespace, so all zygotes can share one user id.
    return lowest_id - 1 if program == "zygote" else lowest_id + threading.get_native_id() % span
