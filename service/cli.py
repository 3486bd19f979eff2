"""The `svm` command. Each subcommand imports what it needs, so that `svm --help` is instant."""

import sys
from importlib.metadata import version
from pathlib import Path

from cyclopts import App

from service.errors import CannotStart

app = App(name="svm", help="Fast, exact support vector machines.", version=lambda: version("svm-service"))


@app.command
def serve(*, host: str | None = None, port: int | None = None, data_dir: Path | None = None) -> None:
    """Train, store and predict over HTTP.

    Parameters
    ----------
    host
        The address to listen on. Default: SVM_LISTEN_HOST, or 127.0.0.1.
    port
        The port to listen on; 0 picks a free one. Default: SVM_LISTEN_PORT, or 8000.
    data_dir
        The folder that keeps the models. Default: SVM_DATA_DIR, or ./svm-data.
    """
    from service import server
    from service.settings import load_settings

    server.serve(load_settings(listen_host=host, listen_port=port, data_dir=data_dir))


def main() -> None:
    try:
        app()
    except CannotStart as error:
        sys.exit(f"svm: {error}")
