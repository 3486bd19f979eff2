"""Plug into a library only if the program imports it, whether before us or after."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def when_imported(library: str, plugin: str) -> None:
    """Import the module `plugin` as soon as `library` has been."""

    class Loader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            super().exec_module(module)
            import_module(plugin)

    class Finder:
        def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name, path) if name == library else None
            if spec is None or not isinstance(spec.loader, SourceFileLoader):
                return None
            spec.loader = Loader(name, spec.loader.path)
            return spec

    if sys.modules.get(library):
        import_module(plugin)
    else:
        sys.meta_path.insert(0, Finder())
