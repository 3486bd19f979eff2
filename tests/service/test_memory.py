import asyncio
import os
import subprocess
import sys

import pytest

from service.errors import MemoryLimitReached, ProcessDied
from service.jobs.limits import memory, watch
from service.jobs.limits.budget import Allowance

HOST = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
SMALL, LARGE = 2**25, 2**30


def fake_root(root, groups, group_files):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in group_files.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/\n", {"memory.max": "1000\n"}, 1000),
        ("0::/\n", {"memory.max": "max\n"}, HOST),
        ("0::/pod/app\n", {"pod/memory.max": "1000\n", "pod/app/memory.max": "2000\n"}, 1000),
        ("5:cpu:/x\n4:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": "1000\n"}, 1000),
        ("4:memory:/\n", {"memory/memory.limit_in_bytes": "9223372036854771712\n"}, HOST),
    ],
)
def test_a_containers_limit_stands_in_for_the_hosts_memory(tmp_path, groups, limits, expected):
    assert memory.total_bytes(fake_root(tmp_path, groups, limits)) == expected


@pytest.mark.parametrize(
    ("groups", "limit", "usage", "stat", "prefix"),
    [
        ("0::/\n", "memory.max", "memory.current", "memory.stat", ""),
        (
            "4:memory:/\n",
            "memory/memory.limit_in_bytes",
            "memory/memory.usage_in_bytes",
            "memory/memory.stat",
            "total_",
        ),
    ],
)
def test_what_a_container_has_to_spare_includes_its_file_cache(tmp_path, groups, limit, usage, stat, prefix):
    cache = f"{prefix}shmem 500\n{prefix}active_file 100\n{prefix}inactive_file 200\n"
    root = fake_root(tmp_path, groups, {limit: "8000\n", usage: "6000\n", stat: cache})
    assert (memory.spare_bytes(root), memory.container_is_full(root)) == (8000 - 6000 + 300 - 1000, False)
    fake_root(tmp_path, groups, {usage: "7900\n"})
    assert (memory.spare_bytes(root), memory.container_is_full(root)) == (-600, True)


def stop_of(allowance):
    """Why a process that takes 64 MiB was stopped, or None if it ran to its end."""

    async def run():
        program = "import sys; held = b'x' * 2**26; print(flush=True); sys.stdin.read()"
        child = subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with child, watch.MemoryWatch(child.pid).holding_to(allowance):
            await asyncio.to_thread(child.stdout.readline)
            await asyncio.sleep(3 * watch.LOOK_SECONDS)
            child.stdin.close()
            if await asyncio.to_thread(child.wait):
                raise ProcessDied("killed")

    try:
        asyncio.run(run())
    except MemoryLimitReached as refusal:
        return str(refusal)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("share", "most", "spare", "is_full", "words"),
    [
        (SMALL, LARGE, 1, False, None),
        (LARGE, LARGE, -1, False, None),
        (SMALL, SMALL, 1, False, "raise SVM_LIMIT"),
        (SMALL, LARGE, -1, False, "more than its share"),
        (LARGE, LARGE, -1, True, "container is at its limit"),
    ],
)
def test_a_child_may_pass_its_share_only_while_memory_is_free(monkeypatch, share, most, spare, is_full, words):
    monkeypatch.setattr(watch, "PROCESS_BYTES", 0)
    monkeypatch.setattr(memory, "spare_bytes", lambda: spare)
    monkeypatch.setattr(memory, "container_is_full", lambda: is_full)
    stop = stop_of(Allowance(share, most, "Work", "SVM_LIMIT"))
    assert words in stop if words else stop is None


def test_the_serving_process_takes_on_nothing_that_it_has_no_room_for(monkeypatch):
    monkeypatch.setattr(memory, "spare_bytes", lambda: 1000)
    memory.require_room(1000)
    with pytest.raises(MemoryLimitReached, match=r"1,001 bytes.*1,000 to spare"):
        memory.require_room(1001)
