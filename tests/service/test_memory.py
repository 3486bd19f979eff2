import os

import pytest

from service.jobs import memory

HOST = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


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
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.total_bytes(tmp_path) == expected
