"""Whether Dask can be used. Importing this module does not import it."""

import asyncio
from importlib.util import find_spec

ANSWER_SECONDS = 2.0


def missing_extra() -> str | None:
    """What to tell the user, if Dask is not installed."""
    if find_spec("distributed"):
        return None
    return "SVM_DASK_SCHEDULER is set, but Dask is not installed. In a clone, run: pip install '.[dask]'"


def unreachable(address: str) -> str:
    return f"The Dask scheduler at {address} does not answer. Start it, or correct SVM_DASK_SCHEDULER."


def without_workers(address: str) -> str:
    return f"The Dask scheduler at {address} has no workers. Start some with: dask worker {address}"


def misspelt(address: str, error: ValueError) -> str:
    return f"SVM_DASK_SCHEDULER cannot be {address!r} ({error}). Give an address such as tcp://scheduler:8786."


def not_a_scheduler(address: str) -> str:
    """For a `MemoryError` on connecting: Dask takes the first bytes of any answer for its length."""
    return f"What answers at {address} is not a Dask scheduler. Correct SVM_DASK_SCHEDULER; the usual port is 8786."


def trouble_at(address: str) -> str | None:
    """Why a job would have to wait, if it would. It imports Dask, so the server calls it in a child."""
    if missing := missing_extra():
        return missing
    from distributed import Security, rpc

    async def threads_by_worker() -> object:
        security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
        async with asyncio.timeout(ANSWER_SECONDS), rpc(address, connection_args=security) as scheduler:  # type: ignore[no-untyped-call]
            return await scheduler.ncores_running()

    try:
        return None if asyncio.run(threads_by_worker()) else without_workers(address)
    except OSError:
        return unreachable(address)
    except MemoryError:
        return not_a_scheduler(address)
    except ValueError as error:
        return misspelt(address, error)
