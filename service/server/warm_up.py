"""What the children's template loads. Polars is left to each child, since its threads would not survive the fork."""

import orjson

import service.jobs.training
import service.operations.evaluate
import service.operations.predict  # noqa: F401
from service.schemas import TRAIN_EXAMPLE
from service.work.training import check_training
from svm_core.runtime.threads import available_cores
from svm_core.warmup import warm_up_prediction


def for_requests() -> None:
    check_training(orjson.dumps(TRAIN_EXAMPLE), 1)
    warm_up_prediction()
    available_cores()
