"""What becomes of a job whose process or server went away. Every function blocks."""

from collections.abc import Collection

from service.errors import ProcessDied
from service.storage.catalogue.records import Job
from service.storage.store import Store

# The job itself may be the killer, so it cannot come back for ever. It is less often to blame for a server.
ATTEMPTS_WHEN_CHILD_DIES = 2
ATTEMPTS_WHEN_SERVER_DIES = 4


def retry_or_fail(store: Store, job: Job, cause: ProcessDied, attempts: int) -> None:
    if job.attempt < attempts:
        store.requeue(job, count_attempt=True)
    else:
        store.fail(job, cause)


def recover_from_dead_servers(store: Store) -> None:
    # Jobs first: a server that joins after the poll must not pass for dead.
    jobs = store.catalogue.running_jobs()
    members = store.membership.poll()
    for job in jobs:
        if job.owner not in members.alive:
            cause = ProcessDied(
                f"Training was cut off {job.attempt} times, the last by the death of the server. "
                "See that it has enough memory, and train again."
            )
            retry_or_fail(store, job, cause, ATTEMPTS_WHEN_SERVER_DIES)
    if store.sweeper.is_due(members):
        store.sweep()


def hand_back_own_jobs(store: Store, held: Collection[Job] = ()) -> None:
    """All but `held`: on an orderly stop, or after a claim whose answer was lost. Neither is a job's fault."""
    for job in store.catalogue.running_jobs():
        if job.owner == store.membership.own_id and job not in held:
            store.requeue(job, count_attempt=False)
