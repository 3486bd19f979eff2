"""The `svm` command. Each subcommand imports what it needs, so that `svm --help` is instant."""

import os
import re
import signal
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter

from service import collector
from service.cli.startup import load_offline_commands
from service.errors import CannotStart
from svm_core.errors import SvmError

OFFLINE_COMMANDS = {
    "train": "Train a model on a file, and save it.",
    "predict": "Print a prediction for each row of a file, as CSV.",
    "evaluate": "Score a model on a labelled file.",
    "inspect": "Describe a model.",
    "plot": "Draw a picture of a model, as SVG or PNG.",
    "export": "Write a model as LIBSVM or ONNX.",
}

app = App(name="svm", help="Fast, exact support vector machines.", version=lambda: version("svm-service"))
app.default_parameter = Parameter(negative=())
for name, summary in OFFLINE_COMMANDS.items():
    app.command(f"service.cli.offline:{name}", name=name, help=summary)
app.command("service.cli.migrate:migrate", name="migrate", help="Copy a data folder into PostgreSQL and S3.")


@app.command
def serve(
    *,
    host: Annotated[str | None, Parameter(help="Where to listen. Default: SVM_LISTEN_HOST, or 127.0.0.1.")] = None,
    port: Annotated[int | None, Parameter(help="0 picks a free port. Default: SVM_LISTEN_PORT, or 8000.")] = None,
    data_dir: Annotated[Path | None, Parameter(help="Keeps the models. Default: SVM_DATA_DIR, or ./svm-data.")] = None,
    workers: Annotated[int | None, Parameter(help="How many processes answer. Default: SVM_WORKERS, or 1.")] = None,
    model: Annotated[list[str] | None, Parameter(help="ALIAS=FILE: serve a model file. Repeat it for several.")] = None,
    read_only: Annotated[bool | None, Parameter(help="Refuse every change. Default: SVM_READ_ONLY.")] = None,
) -> None:
    """Train, store and predict over HTTP."""
    from service.server import start as server
    from service.settings import load_settings

    flags = {"data_dir": data_dir, "workers": workers, "models": model and _by_alias(model), "read_only": read_only}
    server.serve(load_settings(listen_host=host, listen_port=port, **flags))


def _by_alias(pairs: list[str]) -> dict[str, Path]:
    files = {}
    for pair in pairs:
        alias, _, file = pair.partition("=")
        if not (alias and file):
            raise CannotStart(f"--model cannot be {pair!r}. Write ALIAS=FILE, such as churn=churn.svm.")
        if alias in files:
            raise CannotStart(f"--model gives the alias {alias!r} twice. Give each file its own.")
        files[alias] = Path(file).expanduser()  # Not every shell expands a ~ after the =.
    return files


def main() -> None:
    collector.tune_for_a_command()
    # Unwinding, as Ctrl+C does, removes temporary files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        try:
            if OFFLINE_COMMANDS.keys() & sys.argv[1:2]:
                load_offline_commands()
            app(_with_switches_joined(sys.argv[1:]), print_error=False, exit_on_error=False)
        finally:
            sys.stdout.flush()
    except CycloptsError as error:
        _fail(str(error), 2)
    except (CannotStart, SvmError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory for this data. Use fewer rows, or a larger machine.")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits.
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        _fail(f"{error.filename or 'Cannot write'}: {error.strerror}.")


def _with_switches_joined(tokens: list[str]) -> list[str]:
    """`--header false` means what `header=false` does in a form. Cyclopts takes only `--header=false`."""
    joined: list[str] = []
    for token in tokens:
        if token in ("true", "false") and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
            joined[-1] += f"={token}"
        else:
            joined.append(token)
    return joined


def _fail(message: str, status: int = 1) -> NoReturn:
    print("svm:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)
