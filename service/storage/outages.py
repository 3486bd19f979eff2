"""Noticing that the database or the store is away, so that requests need not each wait to find out."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from service.errors import CannotStart
from svm_core.errors import StorageFailed

BackEnd = Literal["database", "store"]

SETTING: dict[BackEnd, str] = {"database": "SVM_DATABASE_URL", "store": "SVM_STORAGE_URL"}

log = logging.getLogger(__name__)


class Outage(StorageFailed):
    """Unlike a full disk, it is waited out: no job fails of it."""

    def __init__(self, back_end: BackEnd, cause: str) -> None:
        self.back_end, self.cause = back_end, cause.rstrip(".")
        super().__init__(f"The {back_end} at {SETTING[back_end]} is unavailable ({self.cause}). Try again shortly.")


class Refused(StorageFailed):
    """The store answers, and would answer the same again. So a job fails of it."""

    def __init__(self, action: str, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"The store at {SETTING['store']} refused to {action} ({cause}). "
            "Check the bucket's policy, quota and limits, then try again."
        )


class Heartbeat:
    """Repeats a check in a thread of its own, and remembers how the last one went."""

    def __init__(self, back_end: BackEnd, check: Callable[[], object], seconds: float) -> None:
        self.outage: Outage | None = None
        self._back_end, self._check, self._seconds = back_end, check, seconds
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"{self._back_end}-heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def require(self) -> None:
        if outage := self.outage:
            raise Outage(outage.back_end, outage.cause)

    def note(self, outage: Outage | None) -> None:
        if outage and not (self.outage and self.outage.cause == outage.cause):
            log.error("The %s at %s is unavailable: %s.", outage.back_end, SETTING[outage.back_end], outage.cause)
        elif self.outage and not outage:
            log.info("The %s is back.", self.outage.back_end)
        self.outage = outage

    def _run(self) -> None:
        while not self._stopped.wait(self._seconds):
            outage = None
            try:
                self._check()
            except Outage as error:
                outage = error
            except (CannotStart, StorageFailed) as error:
                outage = Outage(self._back_end, str(error))
            except Exception as error:
                outage = Outage(self._back_end, type(error).__name__)
                if not self.outage:
                    log.exception("A check of the %s failed.", self._back_end)
            if not self._stopped.is_set():
                self.note(outage)


@contextmanager
def importing_extra(back_end: BackEnd, extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise CannotStart(
            f"{SETTING[back_end]} is set, but the {extra} extra is not installed. "
            f"In your clone of the project, run: pip install '.[{extra}]'"
        ) from None
