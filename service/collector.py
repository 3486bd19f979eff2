"""Tuning Python's garbage collector, which would otherwise search all that the libraries load, again and again."""

import gc
from importlib import import_module

# Above what a burst of requests holds at once, which would otherwise set off collections that find nothing.
SERVING_THRESHOLD = 10_000
# Or a fifth of a command's start goes on searching what its imports made.
COMMAND_THRESHOLD = 100_000


def tune_for_a_command() -> None:
    gc.set_threshold(COMMAND_THRESHOLD)


def tune_for_serving() -> None:
    """Call it once the process is warm: a full collection of all that it has loaded would stall requests."""
    gc.freeze()
    gc.set_threshold(SERVING_THRESHOLD)


def import_for_good(*modules: str) -> None:
    """What they make lasts as long as the process, so the collector need never search it."""
    gc.disable()
    for module in modules:
        import_module(module)
    gc.freeze()
    gc.enable()
