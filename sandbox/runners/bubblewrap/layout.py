"""The bubblewrap arguments that expose only the host's programs, this Python and its packages to a sandbox."""

import os
import site
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

# A separate virtual environment, so that the host's can be at any path, even under /app or /tmp.
PREFIX = "/opt/mathvet"
BIN_DIRECTORY, WARM_BIN_DIRECTORY = f"{PREFIX}/bin", f"{PREFIX}/warm"
PYTHON_PATH = f"{BIN_DIRECTORY}/python3"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
DEFAULT_VARIABLES = {
    "PATH": f"{BIN_DIRECTORY}:{SYSTEM_PATH}",
    "HOME": "/home/sandbox",
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # The host's plugins would not be in the task's image.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
USER_ID = 1000

_INSIDE_DIRECTORY = Path(__file__).parent / "inside"
_SYSTEM_DIRECTORIES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_READ_ONLY_PREFIXES = tuple(f"{directory}/" for directory in (*_SYSTEM_DIRECTORIES, "/etc", "/proc", "/dev", PREFIX))
_ETC_FILES = {
    "passwd": f"sandbox:x:{USER_ID}:{USER_ID}::{DEFAULT_VARIABLES['HOME']}:/bin/bash\n",
    "group": f"sandbox:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}
_LAUNCHER_TEMPLATE = f"#!{PYTHON_PATH}\nimport runpy\nrunpy.run_module('%s', run_name='__main__', alter_sys=True)\n"


def is_writable(path: str) -> bool:
    return not f"{PurePosixPath('/', path.lstrip('/'))}/".startswith(_READ_ONLY_PREFIXES)


@dataclass
class Layout:
    """Arguments for one start of bubblewrap, and the descriptors that it reads small files from."""

    arguments: list[str] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)
    shared_paths: list[str] = field(default_factory=list)  # read-only mounts and symlinks, as sandbox paths

    def add_arguments(self, *arguments: object) -> None:
        self.arguments += map(str, arguments)

    def add_file(self, path: str, text: str) -> None:
        """Pass `text` through a pipe. It must fit the pipe's buffer (at least 4 KiB), as bubblewrap reads it later."""
        descriptor, write_descriptor = os.pipe()
        self.descriptors.append(descriptor)
        with os.fdopen(write_descriptor, "wb") as pipe:
            pipe.write(text.encode())
        self.add_arguments("--perms", "0755", "--file", descriptor, path)

    def bind_read_only(self, source: Path, target: str) -> None:
        # Without --dir, bubblewrap creates parent directories with owner-only permissions.
        self.add_arguments("--dir", Path(target).parent, "--ro-bind", source, target)
        for private_directory in _list_private_directories():
            if private_directory.is_relative_to(source.resolve()) and private_directory.is_dir():
                mask_path = Path(target, private_directory.relative_to(source.resolve()))
                self.add_arguments("--tmpfs", mask_path, "--remount-ro", mask_path)

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)


def build_layout(disk_bytes: int) -> Layout:
    layout = Layout()
    layout.add_arguments("--size", disk_bytes, "--perms", "0777", "--tmpfs", "/")
    layout.add_arguments("--perms", "1777", "--dir", "/tmp", "--perms", "0777", "--dir", "/home")
    for directory in map(Path, _SYSTEM_DIRECTORIES):
        if directory.is_symlink():
            layout.add_arguments("--symlink", directory.readlink(), directory)
        elif directory.is_dir():
            layout.bind_read_only(directory, str(directory))
        else:
            continue
        layout.shared_paths.append(str(directory))

    layout.add_arguments("--tmpfs", "/etc")
    for name in ("alternatives", "ld.so.cache"):
        layout.add_arguments("--ro-bind-try", f"/etc/{name}", f"/etc/{name}")
    for name, text in _ETC_FILES.items():
        layout.add_file(f"/etc/{name}", text)
    layout.add_arguments("--remount-ro", "/etc")
    _add_python(layout)
    layout.add_arguments(
        "--proc", "/proc", "--dev", "/dev", "--size", disk_bytes, "--perms", "1777", "--tmpfs", "/dev/shm"
    )
    layout.add_arguments("--remount-ro", "/dev")
    layout.shared_paths += ["/etc", "/dev"]
    return layout


def _add_python(layout: Layout) -> None:
    interpreter = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    # The interpreter stays at its own path, which its libraries were linked against.
    base = Path(sys.base_prefix).resolve()
    # Without its own terminfo, a conda build prints a warning whenever pytest imports readline.
    for directory in sorted({interpreter.parent, base / "lib", base / sys.platlibdir, base / "share/terminfo"}):
        if directory.is_dir() and not directory.is_relative_to("/usr"):
            layout.bind_read_only(directory, str(directory))
            layout.shared_paths.append(str(directory))

    layout.add_arguments("--tmpfs", PREFIX)
    layout.add_file(f"{PREFIX}/pyvenv.cfg", f"home = {interpreter.parent}\ninclude-system-site-packages = false\n")
    layout.add_arguments("--dir", BIN_DIRECTORY)
    for name in ("python3", "python"):
        layout.add_arguments("--symlink", interpreter, f"{BIN_DIRECTORY}/{name}")
    for name, module in {"pytest": "pytest", "pip": "pip", "pip3": "pip"}.items():
        layout.add_file(f"{BIN_DIRECTORY}/{name}", _LAUNCHER_TEMPLATE % module)
    layout.add_file(f"{WARM_BIN_DIRECTORY}/python3", (_INSIDE_DIRECTORY / "python3.sh").read_text())
    for name in ("python", "pytest"):
        layout.add_arguments("--symlink", "python3", f"{WARM_BIN_DIRECTORY}/{name}")

    site_directories = {*site.getsitepackages(), site.getusersitepackages()}
    active_directories = [
        Path(directory) for directory in sys.path if directory in site_directories and Path(directory).is_dir()
    ]
    targets = [f"{PREFIX}/packages/{index}" for index in range(len(active_directories))]
    for directory, target in zip(active_directories, targets, strict=True):
        layout.bind_read_only(directory, target)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    layout.add_file(f"{PREFIX}/lib/{version}/site-packages/host.pth", "\n".join(targets))
    layout.bind_read_only(_INSIDE_DIRECTORY, f"{PREFIX}/code/mathvet_inside")
    layout.add_arguments("--remount-ro", PREFIX)
    layout.shared_paths.append(PREFIX)


def _list_private_directories() -> list[Path]:
    """Return the directories to mask inside a bind mount. Sites keep checkouts in /usr/src and settings in
    /usr/local/etc.
    """
    directories = [os.environ.get("MATHVET_HOME"), "/usr/src", "/usr/local/etc"]
    return [Path(directory).expanduser().resolve() for directory in directories if directory]
