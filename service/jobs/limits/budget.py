"""The server's memory, divided among all that use it. At a container's limit Kubernetes kills every process in it."""

from dataclasses import dataclass

from service.jobs.limits import memory
from service.settings import Settings

# What a warm, idle process holds, with its libraries.
PROCESS_BYTES = 160 * 2**20
# The children of each worker that read, predict, plot and export.
HELPERS_PER_WORKER = 4
# How the rest is divided. "serving" is the workers' own: bodies and answers on their way.
WEIGHTS = {"jobs": 10, "helpers": 4, "models": 3, "serving": 2, "parsed": 1}
MOST_MODEL_CACHE_BYTES = 2**30
MOST_PARSED_BYTES = 512 * 2**20
# Of the whole, for one child that finds the rest unused.
MOST_BORROWED = 0.75


@dataclass(frozen=True)
class Allowance:
    """A child can count on `share`. It may go on to `most` for as long as the server has memory to spare."""

    share: int
    most: int
    work: str
    setting: str


@dataclass(frozen=True)
class Budget:
    """Bytes. `parsed` is for the whole server, and the models' and the serving's are for each worker."""

    total: int
    job: Allowance
    helper: Allowance
    model_cache: int
    serving: int
    parsed: int
    # By how much the idle processes and the explicit settings exceed the total.
    shortfall: int

    @classmethod
    def of(cls, settings: Settings, total: int | None = None) -> "Budget":
        total = total or memory.total_bytes()
        trainers, workers = 0 if settings.read_only else settings.trainers, settings.workers
        counts = {"jobs": trainers, "helpers": workers * HELPERS_PER_WORKER, "models": workers, "serving": workers}
        counts["parsed"] = min(trainers, 1)
        explicit = {
            "jobs": settings.max_job_memory_bytes,
            "helpers": settings.max_request_memory_bytes,
            "models": settings.model_cache_bytes,
        }
        given = {use: n_bytes for use, n_bytes in explicit.items() if n_bytes is not None}
        idle = PROCESS_BYTES * (workers + trainers + counts["helpers"]) + memory.reserve_bytes(total)
        usable = max(total - idle, 0)
        claimed = sum(n_bytes * counts[use] for use, n_bytes in given.items())
        weights = sum(weight for use, weight in WEIGHTS.items() if counts[use] and use not in given)

        def each(use: str) -> int:
            if not counts[use]:
                return 0
            if use in given:  # A promise of more than there is would end in a kill.
                return given[use] * min(usable, claimed) // max(claimed, 1)
            return max(usable - claimed, 0) * WEIGHTS[use] // (weights * counts[use])

        # Taken from the reserve if need be: without a cache, each request might have to load its model.
        least_cache = memory.reserve_bytes(total) // (2 * workers)
        most = int(total * MOST_BORROWED)
        return cls(
            total,
            job=Allowance(each("jobs"), given.get("jobs", most), "Training", "SVM_MAX_JOB_MEMORY_BYTES"),
            helper=Allowance(
                each("helpers"), given.get("helpers", most), "This request", "SVM_MAX_REQUEST_MEMORY_BYTES"
            ),
            model_cache=given.get("models", min(max(each("models"), least_cache), MOST_MODEL_CACHE_BYTES)),
            serving=each("serving"),
            parsed=min(each("parsed"), MOST_PARSED_BYTES),
            shortfall=max(idle + claimed - total, 0),
        )
