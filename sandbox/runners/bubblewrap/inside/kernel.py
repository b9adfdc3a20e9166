"""The system calls that Python lacks, in every build or in some."""

import ctypes
import os

NO_SETUID_OR_DEVICES, BIND_TREE = 0x2 | 0x4, 0x1000 | 0x4000

_SET_DUMPABLE = 4
_MADV_COLLAPSE = 25
_PIDFD_GETFD = 438  # the same on every architecture
# A Python built against old kernel headers, such as conda-forge's, has no os.pidfd_open or signal.pidfd_send_signal.
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434
_CAPABILITIES_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)
# Looked up once, here, and not again in every fork.
_mount, _prctl = _libc.mount, _libc.prctl
_capset, _syscall, _madvise = _libc.capset, _libc.syscall, _libc.madvise
_madvise.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int
_capabilities_header, _no_capabilities = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION_3, 0), bytes(24)


def _check_result(result: int, call_name: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{call_name}: {os.strerror(ctypes.get_errno())}")
    return result


def mount_filesystem(
    source: str, target: str, filesystem_type: str = "", flags: int = NO_SETUID_OR_DEVICES, options: str = ""
) -> None:
    _check_result(
        _mount(os.fsencode(source), os.fsencode(target), filesystem_type.encode(), flags, options.encode()), "mount"
    )


def set_dumpable(is_dumpable: bool) -> None:
    """Set whether the same user may trace this process and access its memory and descriptors through /proc."""
    _check_result(_prctl(_SET_DUMPABLE, int(is_dumpable), 0, 0, 0), "prctl")


def drop_capabilities() -> None:
    _check_result(_capset(_capabilities_header, _no_capabilities), "capset")


def open_pidfd(pid: int) -> int:
    """Return a close-on-exec descriptor that becomes readable when process `pid` exits."""
    return _check_result(_syscall(_PIDFD_OPEN, pid, 0), "pidfd_open")


def send_signal(pidfd: int, signal_number: int) -> None:
    _check_result(_syscall(_PIDFD_SEND_SIGNAL, pidfd, signal_number, None, 0), "pidfd_send_signal")


def duplicate_descriptor(pidfd: int, descriptor: int) -> int:
    """Duplicate `descriptor` of the process `pidfd`. The duplicate shares its file offset."""
    return _check_result(_syscall(_PIDFD_GETFD, pidfd, descriptor, 0), "pidfd_getfd")


def collapse_huge_pages(address: int, length: int) -> None:
    """Request huge pages for `length` bytes at `address`. Failure is ignored and leaves the memory unchanged."""
    _madvise(address, length, _MADV_COLLAPSE)


def set_user_id(user_id: int) -> None:
    os.setgroups([])
    os.setresgid(user_id, user_id, user_id)
    os.setresuid(user_id, user_id, user_id)
    set_dumpable(True)
