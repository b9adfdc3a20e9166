import contextlib
import gzip
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.bundles import MAX_BYTES, MAX_FILES, InvalidBundleError, pack_bundle, unpack_bundle, validate_path
from tests.sandbox.task_factories import build_tar, make_link_entry, make_v2_task

UNCOMPRESSED_TAR = build_tar(*make_v2_task().items(), ("数据/" + "n" * 120, b"x"), mode="w")
name_strategy = st.lists(st.text("abé数 -", min_size=1, max_size=20), min_size=1, max_size=3).map(
    lambda p: "/".join(p) + ".x"
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(name_strategy, st.binary(max_size=600), max_size=5))
def test_pack_round_trips_and_ignores_file_order(files):
    assert unpack_bundle(pack_bundle(files)) == files
    assert pack_bundle(dict(reversed(files.items()))) == pack_bundle(files)


def test_dot_prefixes_and_uncompressed_tars_are_read():
    assert unpack_bundle(build_tar(("./tests//test.sh", b"x"), mode="w")) == {"tests/test.sh": b"x"}


def build_tar_header(name, size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo(name)
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.GNU_FORMAT) + bytes(1024)


INVALID_BUNDLES = {
    "parent": (build_tar(("tests/../../x", b"")), "leads out"),
    "absolute": (build_tar(("/x", b"")), "leads out"),
    "drive": (build_tar(("C:/x", b"")), "leads out"),
    "backslash": (build_tar(("..\\x", b"")), "backslash"),
    "not utf-8": (build_tar(("\udcff", b"")), "not UTF-8"),
    "symbolic link": (build_tar(make_link_entry("a", "b")), "is a link"),
    "hard link": (build_tar(("b", b""), make_link_entry("a", "b", tarfile.LNKTYPE)), "is a link"),
    "pipe": (build_tar(make_link_entry("a", "", tarfile.FIFOTYPE)), "not an ordinary file"),
    "twice": (build_tar(("a", b"1"), ("./a", b"2")), "twice"),
    "file and folder": (build_tar(("a", b""), ("a/b", b"")), "both a file and a folder"),
    "deep": (build_tar(("a/" * 20 + "b", b"")), "deeper"),
    "many": (build_tar(*((f"f{n}", b"") for n in range(MAX_FILES + 1))), "more than"),
    "large": (build_tar_header("a", MAX_BYTES + 1), "larger than"),
    "negative size": (build_tar_header("a", -512), "not a whole"),
    "long header": (build_tar_header("a", 2**20, tarfile.XHDTYPE), "not a whole"),
    "cut short": (pack_bundle(make_v2_task())[:-20], "not a whole"),
    "damaged second header": (UNCOMPRESSED_TAR[:1024] + b"?" * 512 + UNCOMPRESSED_TAR[1536:], "not a whole"),
    "empty": (b"", "not a whole"),
}


@pytest.mark.parametrize("case", INVALID_BUNDLES)
def test_invalid_bundle_is_rejected_with_reason(case):
    bundle, reason = INVALID_BUNDLES[case]
    with pytest.raises(InvalidBundleError, match=reason):
        unpack_bundle(bundle)


def test_decompression_bomb_is_rejected():
    with pytest.raises(InvalidBundleError, match="larger than"):
        unpack_bundle(gzip.compress(bytes(2**22)) * 1000)


def test_pack_validates_names_like_unpack():
    with pytest.raises(InvalidBundleError, match="leads out"):
        pack_bundle({"../x": b""})


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 16), st.integers(0, 160), st.binary(min_size=1, max_size=12)), max_size=4))
def test_corrupt_bundle_yields_safe_names_or_raises(edits):
    data = bytearray(UNCOMPRESSED_TAR)
    for block, offset, noise in edits:
        start = block * 512
        data[start + offset : start + offset + len(noise)] = noise
        # Recompute the checksum so that the corrupt header is parsed.
        if data[start + 257 : start + 262] == b"ustar":
            data[start + 148 : start + 156] = b" " * 8
            data[start + 148 : start + 156] = b"%06o\0 " % sum(data[start : start + 512])
    with contextlib.suppress(InvalidBundleError):
        assert all(validate_path(name) == name for name in unpack_bundle(bytes(data)))
