"""Keeps a zygote's heap in huge pages, which the kernel forks, copies and frees faster than small pages.

pytest writes to nearly half of the heap's small pages, often only to update reference counts, and each write causes a
page fault and a copy. This is only an optimization: before Linux 6.1, or with no free huge page, a run is slower but
otherwise identical.
"""

from . import kernel

_HUGE_PAGE_BYTES = 2 * 1024 * 1024
_ARENA_COUNT = 20  # of nearly 1 MiB each: about what pytest uses
_OBJECT_BYTES, _OBJECTS_PER_ARENA = 400, 2000

# Allocate Python's arenas now, contiguously. Later they would be mapped between libraries, where no huge page fits. One
# object stays alive in each arena, because Python frees an empty one.
_pinned_objects = [bytes(_OBJECT_BYTES) for _ in range(_ARENA_COUNT * _OBJECTS_PER_ARENA)][::_OBJECTS_PER_ARENA]
_regions: list[tuple[int, int]] = []


def record_regions() -> None:
    """Record the heap regions that `collapse_regions` converts. Memory allocated later stays in small pages."""
    with open("/proc/self/maps") as maps:
        for addresses, access, _offset, _device, inode, *_name in map(str.split, maps):
            start, end = (int(address, 16) for address in addresses.split("-"))
            start, end = start + -start % _HUGE_PAGE_BYTES, end - end % _HUGE_PAGE_BYTES
            if access == "rw-p" and inode == "0" and start < end:
                _regions.append((start, end - start))


def collapse_regions() -> None:
    """Collapse the recorded regions into huge pages. In a fork, this copies the whole heap in one operation."""
    for start, length in _regions:
        kernel.collapse_huge_pages(start, length)
