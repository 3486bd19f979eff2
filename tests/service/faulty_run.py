"""Takes a store through writing and deleting models, with a fault at each step in turn.

    python -m tests.service.faulty_run FOLDER kill|fail

FOLDER/start is copied to FOLDER/0, FOLDER/1, …, each with a file `done` that lists what was acknowledged.
A step is the moment before, or after, a call into the operating system or SQLite. The profiler finds those calls.
"""

import errno
import io
import itertools
import os
import shutil
import signal
import sqlite3
import sys
import traceback
from pathlib import Path
from types import ModuleType

from service.errors import ModelNotFound
from service.forms import DataFile, Form
from service.schemas import Promotion
from service.settings import Settings
from service.storage.catalogue.records import JobRequest, Retry
from service.storage.store import Store
from svm_core.errors import StorageFailed

SYSTEM_CALLS = {"open", "write", "fsync", "replace", "mkdir", "unlink", "rmdir"}
SQLITE_CALLS = {"execute", "executemany", "commit"}
NO_MORE_STEPS = 3


def content_of(tag):
    return tag.encode() * 1000


def life(store, acknowledge):
    with store.files.new_upload_folder() as folder:
        (folder / "file").write_bytes(b"rows")
        order = JobRequest(tags={"trained": ""}, promotion=Promotion(alias="live"), retry=Retry("key", "rows"))
        store.enqueue(Form([], DataFile(folder / "file")), order)
    acknowledge("queued trained")
    store.finish(store.catalogue.claim(store.membership.own_id), content_of("trained"), {}, b"for plots", "live")
    acknowledge("ready trained")
    store.delete(store.catalogue.page(None, ["old"], None, 1).items[0].id)
    acknowledge("deleted old")
    store.adopt(content_of("imported"), {}, {"imported": ""}, "live")
    acknowledge("ready imported")
    doomed, _ = store.enqueue(b"rows", JobRequest(tags={"doomed": ""}))
    store.delete(doomed)
    acknowledge("deleted doomed")


def run(folder, fault, step):
    store, steps = Store(Settings(data_dir=folder)), itertools.count()
    done = os.open(folder / "done", os.O_WRONLY | os.O_CREAT)
    struck = False

    def watch(frame, event, function):
        nonlocal struck
        if event not in ("c_call", "c_return") or frame.f_code is acknowledge.__code__:
            return
        in_sqlite = isinstance(function.__self__, sqlite3.Connection | sqlite3.Cursor)
        in_system = isinstance(function.__self__, ModuleType | io.IOBase)
        if function.__name__ not in (SQLITE_CALLS if in_sqlite else SYSTEM_CALLS if in_system else ()):
            return
        if next(steps) == step:
            struck = True
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if in_sqlite:
                raise sqlite3.OperationalError("database or disk is full")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def acknowledge(line):
        os.write(done, f"{line}\n".encode())

    sys.setprofile(watch)
    try:
        life(store, acknowledge)
    except (StorageFailed, ModelNotFound):  # The second, if a deletion took effect although its commit failed.
        assert struck
    finally:
        sys.setprofile(None)
    return 0 if struck else NO_MORE_STEPS


def main(root, fault):
    for step in itertools.count():
        folder = shutil.copytree(root / "start", root / str(step))
        if (pid := os.fork()) == 0:
            try:
                os._exit(run(folder, fault, step))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        (folder / "catalogue.reserve").unlink()  # Hundreds of them would be a gigabyte.
        if status == NO_MORE_STEPS:
            return
        assert status == (-signal.SIGKILL if fault == "kill" else 0), step


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
