"""What a child does before it takes its first request."""

from importlib import import_module

import orjson

from service import collector
from service.schemas import TRAIN_EXAMPLE
from service.work.training import check_training
from svm_core.runtime.threads import available_cores
from svm_core.warmup import warm_up_prediction


def warm_up_reader() -> None:
    for use_case in "predict", "evaluate":
        import_module(f"service.operations.{use_case}")
    import_module("svm_core.data.readers.delimited")  # The readers import their libraries on first use.
    check_training(orjson.dumps(TRAIN_EXAMPLE), 1)
    warm_up_prediction()
    available_cores()
    collector.tune_for_serving()
