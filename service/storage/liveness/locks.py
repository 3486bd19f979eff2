"""Which servers are using the data folder.

Each holds a lock on a file of its own. The kernel frees it the moment that the process dies, so there
is no lease to wait out, and a server that is merely slow is never taken for dead.
"""

import fcntl
import secrets
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Members(NamedTuple):
    alive: set[str]
    newly_dead: set[str]


class Locks:
    def __init__(self, data_dir: Path) -> None:
        self.own_id = secrets.token_hex(6)
        self._folder = data_dir / "servers"
        self._own_path = self._folder / f"{self.own_id}.svm-lock"
        self._lock: BinaryIO | None = None

    def join(self) -> None:
        # Another server's poll may remove the file before we have locked it.
        while True:
            self._lock = self._own_path.open("wb")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            if self._own_path.exists():
                return
            self._lock.close()

    def confirm(self) -> None:
        """Before taking on work. Unlike a lease, a lock cannot have lapsed."""

    def poll(self, evict: bool = True) -> Members:
        """See who is alive, and evict the rest."""
        members = Members(set(), set())
        for path in self._folder.glob("*.svm-lock"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    members.alive.add(path.stem)
                else:
                    if evict:
                        path.unlink()
                    members.newly_dead.add(path.stem)
        return members

    def leave(self) -> None:
        if self._lock:
            self._own_path.unlink(missing_ok=True)
            self._lock.close()
