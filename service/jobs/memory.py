"""How much memory a job may take, and how much a process has. A limit on addresses would misfire with BLAS."""

import os
from contextlib import suppress
from pathlib import Path

# The rest is for the server, its loaded models and its idle children.
SHARE_FOR_JOBS = 0.75
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def default_job_bytes(n_trainers: int) -> int:
    return int(total_bytes() * SHARE_FOR_JOBS / n_trainers)


def total_bytes(root: Path = Path("/")) -> int:
    """The host's memory, or less if our control group or one above it has a limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * PAGE_BYTES]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # No such file, or "max".
            limits.append(int(file.read_text()))
    return min(limits)


def resident_bytes(pid: int) -> int:
    """Without mapped files, which the kernel can drop. 0 if the process is gone, or the system is not Linux."""
    try:
        _, resident, mapped, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except OSError:
        return 0
    return (int(resident) - int(mapped)) * PAGE_BYTES


def _limit_files(root: Path) -> list[Path]:
    layouts = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # Versions 2 and 1.
    files = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in layouts:
                (mount, name), group = layouts[controller], Path(path.lstrip("/"))
                files += [root / "sys/fs/cgroup" / mount / level / name for level in (group, *group.parents)]
    return files
