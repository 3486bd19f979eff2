"""Whether the Dask cluster could train now. A child asks it, so the server never imports Dask."""

import asyncio
import time
from importlib.util import find_spec

from service.jobs.children.child import Child
from svm_core.errors import SvmError

ANSWER_SECONDS = 2.0
FRESH_SECONDS = 2.0
WAIT_SECONDS = 0.5
_LONGEST_SECONDS = 60.0  # Of one question, the child's start included.


class DaskProbe:
    def __init__(self, address: str) -> None:
        self._address, self._child = address, Child()
        self._trouble: str | None = f"The Dask scheduler at {address} has not answered yet."
        self._asking: asyncio.Task[None] | None = None
        self._fresh_until = 0.0

    async def trouble(self) -> str | None:
        """None if the scheduler is there, with workers. Past `WAIT_SECONDS`, it gives the last answer."""
        if time.monotonic() >= self._fresh_until:
            if self._asking is None or self._asking.done():
                self._asking = asyncio.create_task(self._ask())
            await asyncio.wait([self._asking], timeout=WAIT_SECONDS)
        return self._trouble

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()
        self._child.kill()

    async def _ask(self) -> None:
        try:
            self._trouble = await asyncio.wait_for(self._child.call(trouble_at, self._address), _LONGEST_SECONDS)
        except (SvmError, TimeoutError):
            self._trouble = f"The Dask scheduler at {self._address} could not be asked. See the server's log."
        self._fresh_until = time.monotonic() + FRESH_SECONDS


def missing_extra() -> str | None:
    """What to tell the user, if Dask is not installed."""
    if find_spec("distributed"):
        return None
    return "SVM_DASK_SCHEDULER is set, but Dask is not installed. In a clone, run: pip install '.[dask]'"


def unreachable(address: str) -> str:
    return f"The Dask scheduler at {address} does not answer. Start it, or correct SVM_DASK_SCHEDULER."


def without_workers(address: str) -> str:
    return f"The Dask scheduler at {address} has no workers. Start some with: dask worker {address}"


def wrong_address(address: str, error: MemoryError | ValueError) -> str:
    if isinstance(error, ValueError):
        return f"SVM_DASK_SCHEDULER cannot be {address!r} ({error}). Give an address such as tcp://scheduler:8786."
    # Dask takes the first bytes of any answer for its length.
    return f"What answers at {address} is not a Dask scheduler. Correct SVM_DASK_SCHEDULER; the usual port is 8786."


def trouble_at(address: str) -> str | None:
    """Why a job would have to wait, if it would. It imports Dask, so the server calls it in a child."""
    from distributed import Security, rpc

    async def threads_by_worker() -> object:
        security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
        async with asyncio.timeout(ANSWER_SECONDS), rpc(address, connection_args=security) as scheduler:  # type: ignore[no-untyped-call]
            return await scheduler.ncores_running()

    try:
        return None if asyncio.run(threads_by_worker()) else without_workers(address)
    except OSError:
        return unreachable(address)
    except (MemoryError, ValueError) as error:
        return wrong_address(address, error)
