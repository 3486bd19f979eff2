"""`svm migrate`."""

import logging
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console
from rich.progress import track

from service.errors import CannotStart
from service.settings import load_settings
from service.storage.migrate import move, read_source
from service.storage.store import Store


def migrate(
    folder: Annotated[Path, Parameter(help="The data folder to copy. It is only read.")],
    /,
    *,
    data_dir: Annotated[
        Path | None, Parameter(help="With only one of SVM_DATABASE_URL and SVM_STORAGE_URL: the folder for the rest.")
    ] = None,
) -> None:
    settings = load_settings(data_dir=data_dir)
    if not settings.has_remote_storage:
        raise CannotStart("There is nowhere to copy to. Set SVM_DATABASE_URL and SVM_STORAGE_URL, as for the servers.")
    needs_folder = not (settings.database_url and settings.storage_url)
    is_named = "data_dir" in settings.model_fields_set
    if needs_folder and (not is_named or settings.data_dir.resolve().is_relative_to(folder.resolve())):
        raise CannotStart(
            "With only one of SVM_DATABASE_URL and SVM_STORAGE_URL, the rest goes in a new data folder. "
            f"Name one outside {folder} with --data-dir, or set both."
        )
    source = read_source(folder.absolute())
    logging.getLogger("service").addHandler(logging.NullHandler())  # An outage is told once, as our error.
    # Without a cache, each file is read back from the store.
    changes = {"file_cache_bytes": 0, "read_only": False, "models": {}}
    with ExitStack() as stack:
        if not needs_folder:
            changes["data_dir"] = Path(stack.enter_context(TemporaryDirectory(prefix="svm-")))
        target = stack.enter_context(closing(Store(settings.model_copy(update=changes))))
        target.require_all()
        target.sweep()  # What an interrupted run left.
        bar = partial(track, description="Copying", console=Console(stderr=True), disable=not sys.stderr.isatty())
        moved = move(source, target, bar)
    for note in moved.notes:
        print(f"svm: {note}", file=sys.stderr)
    print(f"Copied models: {moved.models:,}. Unfinished jobs: {moved.jobs:,}. Aliases: {moved.aliases:,}.")
