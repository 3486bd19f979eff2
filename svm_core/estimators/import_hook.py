"""Plug into a library only if the program imports it, whether before us or after."""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def when_imported(library: str, plugin: str) -> None:
    """Import the module `plugin` as soon as `library` has been."""
    if sys.modules.get(library):
        import_module(plugin)
    else:
        sys.meta_path.insert(0, _Finder(library, plugin))


@dataclass(eq=False)
class _Finder:
    library: str
    plugin: str

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self.library else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _Loader(name, spec.loader.path, self.plugin)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, plugin: str) -> None:
        super().__init__(name, path)
        self.plugin = plugin

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        import_module(self.plugin)
