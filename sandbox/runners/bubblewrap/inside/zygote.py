"""A fork server inside bubblewrap: preloads Python's imports and forks a supervisor into new
namespaces for each run.
"""

from . import heap  # noqa: F401  Before anything else takes memory.

# isort: split
import fcntl
import os
import socket
import struct
from contextlib import suppress
from typing import Any, NoReturn

from . import kernel, preload
from .calls import CallHandler
from .supervisor import HOST_DESCRIPTOR, lower_priority, supervise_run

_RUN_ROOT = "/next-root"  # where each run mounts a root of its own
_SET_INTERFACE_FLAGS, _LOOPBACK_UP = 0x8914, struct.pack("16sh22x", b"lo", 0x49)


def main(settings: dict[str, Any]) -> None:
    lower_priority()
    if "become" in settings:
        # For root, bubblewrap masks parts of /proc, and the kernel allows a new /proc mount only if an unmasked one is
        # visible.
        kernel.mount_filesystem("proc", "/proc", "proc")
        kernel.set_user_id(settings["become"])
    _enter_user_namespace(settings["user_id"], os.CLONE_NEWPID)
    if os.fork():
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    os.mkdir(_RUN_ROOT)
    pid_namespace = os.open("/proc/self/ns/pid", os.O_RDONLY)
    links = {path: os.readlink(path) for path in settings["shared"] if os.path.islink(path)}
    loaded_modules = preload.preload_modules(settings["with_math"])

    control = socket.socket(fileno=os.dup(HOST_DESCRIPTOR))
    control.setblocking(True)
    control.send(b".")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        os.unshare(os.CLONE_NEWPID)
        if os.fork() == 0:
            os.dup2(descriptors[0], HOST_DESCRIPTOR)
            os.closerange(3, max(control.detach(), *descriptors) + 8)
            _run_supervisor(settings, links, loaded_modules)
        os.setns(pid_namespace)
        os.close(descriptors[0])
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def _run_supervisor(settings: dict[str, Any], links: dict[str, str], loaded_modules: frozenset[str]) -> NoReturn:
    try:
        os.unshare(os.CLONE_NEWNS)
        _mount_root(settings["shared"], links, settings["limits"]["disk_mb"])
        _enter_user_namespace(settings["user_id"], os.CLONE_NEWNET | os.CLONE_NEWIPC | os.CLONE_NEWUTS)
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, _LOOPBACK_UP)
        # The kernel denies user namespaces to a chrooted process, so the dropped capabilities cannot be regained.
        os.chroot(_RUN_ROOT)
        os.chdir("/")
        kernel.drop_capabilities()
        supervise_run(settings["limits"], CallHandler(loaded_modules))
    finally:
        os._exit(1)


def _enter_user_namespace(user_id: int, other_namespaces: int) -> None:
    maps = {"setgroups": "deny", "uid_map": f"{user_id} {os.getuid()} 1", "gid_map": f"{user_id} {os.getgid()} 1"}
    os.unshare(os.CLONE_NEWUSER | other_namespaces)
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb", 0) as file:
            file.write(text.encode())


def _mount_root(shared_paths: list[str], links: dict[str, str], disk_mb: int) -> None:
    """Mount the same layout as BubblewrapRunner's sandbox at _RUN_ROOT, with new writable file systems."""
    kernel.mount_filesystem("tmpfs", _RUN_ROOT, "tmpfs", options=f"size={disk_mb}m,mode=0777")
    for directory in ("/tmp", "/proc"):
        os.mkdir(_RUN_ROOT + directory)
    os.chmod(f"{_RUN_ROOT}/tmp", 0o1777)
    for path in shared_paths:
        if path in links:
            os.symlink(links[path], _RUN_ROOT + path)
        else:
            os.makedirs(_RUN_ROOT + path, exist_ok=True)
            kernel.mount_filesystem(path, _RUN_ROOT + path, flags=kernel.BIND_TREE)
    kernel.mount_filesystem("proc", f"{_RUN_ROOT}/proc", "proc")
    kernel.mount_filesystem("tmpfs", f"{_RUN_ROOT}/dev/shm", "tmpfs", options=f"size={disk_mb}m")
    kernel.mount_filesystem("devpts", f"{_RUN_ROOT}/dev/pts", "devpts", flags=0, options="newinstance,ptmxmode=0666")
