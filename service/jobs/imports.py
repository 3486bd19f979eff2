"""Starting a process is nearly all imports."""

import gc
from importlib import import_module


def import_for_good(*modules: str) -> None:
    """What they make lasts as long as the process, so the collector need never search it."""
    gc.disable()
    for module in modules:
        import_module(module)
    gc.freeze()
    gc.enable()
