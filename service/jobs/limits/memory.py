"""How much memory the server has, how much is free, and how much a process holds."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from service.errors import MemoryLimitReached

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
ROOT = Path("/")
# For the libraries' code, and for what a process can fill between two looks at it.
RESERVE_SHARE, MOST_RESERVE_BYTES = 1 / 8, 2**30
# Less, since a host that runs out kills only the child.
HOST_RESERVE_BYTES = 256 * 2**20


class _Layout(NamedTuple):
    mount: str
    limit: str
    usage: str
    file_cache: tuple[str, str]  # In memory.stat. The kernel drops it when it needs the room.


# By controller: versions 2 and 1 of control groups.
_LAYOUTS = {
    "": _Layout("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _Layout(
        "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
}


def total_bytes(root: Path = ROOT) -> int:
    """The host's memory, or less if our control group or one above it has a limit."""
    return min([_host_bytes(), *(limit for limit, _, _ in _limited_groups(root))])


def reserve_bytes(total: int) -> int:
    return min(int(total * RESERVE_SHARE), MOST_RESERVE_BYTES)


def spare_bytes(root: Path = ROOT) -> int:
    """What is free now, less a reserve."""
    spare = [_host_bytes(), *(free - reserve_bytes(limit) for limit, free in _free_under_limits(root))]
    with suppress(OSError, KeyError):
        spare.append(1024 * _counts(root / "proc/meminfo")["MemAvailable:"] - HOST_RESERVE_BYTES)
    return min(spare)


def container_is_full(root: Path = ROOT) -> bool:
    """Whether half of the reserve is gone too."""
    return any(free < reserve_bytes(limit) / 2 for limit, free in _free_under_limits(root))


def require_room(n_bytes: int) -> None:
    """Call this before a request makes the serving process, which nothing can stop, take tens of megabytes."""
    if n_bytes > (spare := spare_bytes()):
        raise MemoryLimitReached(
            f"This request needs at least {n_bytes:,} bytes of memory, and the server has {max(spare, 0):,} to spare. "
            "Send fewer rows at a time, try again when the server is less busy, or give it more memory."
        )


def resident_bytes(pid: int) -> int:
    """Without mapped files, which the kernel can drop. 0 if the process is gone, or the system is not Linux."""
    try:
        _, resident, mapped, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except OSError:
        return 0
    return (int(resident) - int(mapped)) * PAGE_BYTES


def _host_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * PAGE_BYTES


def _counts(file: Path) -> dict[str, int]:
    return {name: int(count) for name, count, *_ in map(str.split, file.read_text().splitlines())}


def _free_under_limits(root: Path) -> Iterator[tuple[int, int]]:
    """Each limit, and what is left of it by all the processes under it and their files in a tmpfs."""
    for limit, folder, layout in _limited_groups(root):
        with suppress(OSError, KeyError):
            counts = _counts(folder / "memory.stat")
            used = int((folder / layout.usage).read_text()) - sum(counts[name] for name in layout.file_cache)
            yield limit, limit - used


def _limited_groups(root: Path) -> Iterator[tuple[int, Path, _Layout]]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if layout := _LAYOUTS.get(controller):
                group = Path(path.lstrip("/"))
                for folder in (root / "sys/fs/cgroup" / layout.mount / level for level in (group, *group.parents)):
                    with suppress(OSError, ValueError):  # No such file, or "max".
                        if (limit := int((folder / layout.limit).read_text())) < _host_bytes():
                            yield limit, folder, layout
