"""`svm serve`: take the port, settle the keys, and serve in this process or in several workers."""

import logging
import socket
from functools import partial

from service import collector
from service.errors import CannotStart
from service.jobs.children.template import TEMPLATE
from service.jobs.limits.budget import Budget
from service.monitoring import logs
from service.monitoring.counters import Counters
from service.server.keys import with_keys
from service.server.supervisor import Slot, Supervisor
from service.settings import Settings, misspelt_variables

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    logs.set_up()
    for given, meant in misspelt_variables().items():
        log.warning("%s is no setting, and is ignored. Did you mean %s?", given, meant)
    with _listen(settings.listen_host, settings.listen_port) as listener:
        host, port = listener.getsockname()[:2]
        settings = with_keys(settings.model_copy(update={"listen_host": host}))
        _warn_of_too_little_memory(Budget.of(settings))
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

        def announce(stage: str) -> None:
            if stage == "starting":
                log.info("Starting at %s (the first start compiles the solver, which takes a while)", url)
            else:
                log.info("Ready at %s (API at /docs, data in %s)", url, settings.data_dir)

        work = partial(_work, settings, listener, Counters(settings.workers))
        if settings.workers == 1:
            work(Slot(0, is_alone=True, announce=announce))
        else:
            Supervisor(settings.workers, listener, work, announce).run()


def _work(settings: Settings, listener: socket.socket, counters: Counters, slot: Slot) -> None:
    TEMPLATE.start("service.server.warm_up:for_requests")  # It warms up while we import.
    collector.import_for_good("service.server.worker")
    from service.server import worker

    worker.work(settings, listener, slot, counters)


def _warn_of_too_little_memory(budget: Budget) -> None:
    if budget.shortfall:
        log.warning(
            "The processes and the SVM_*_BYTES settings call for %d MiB of memory, and there are %d. "
            "Lower those settings, SVM_WORKERS or SVM_TRAINERS, or give the server more.",
            (budget.total + budget.shortfall) // 2**20,
            budget.total // 2**20,
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CannotStart(
            f"Cannot listen on {host}:{port}: {cause}. Choose another address with --port or --host."
        ) from None
