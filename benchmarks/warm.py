"""Imported once by the process that timed children are forked from, so that they all start warm."""

from importlib import import_module

from benchmarks.contenders import CONTENDERS
from benchmarks.suites import SUITES  # noqa: F401
from svm_core.warmup import warm_up

warm_up()
import_module("svm_core.estimators")
for contender in CONTENDERS.values():
    if contender.is_intel and contender.installed:
        import_module(contender.module)
