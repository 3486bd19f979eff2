"""`svm train`, `predict`, `evaluate` and `inspect`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from service.cli import display
from service.cli.flags import Json, as_fields, with_flags
from service.cli.paths import check_output, data_file, load_model
from service.forms import Form
from service.operations.evaluate import read_evaluation
from service.schemas import TrainSettings
from service.work.training import read_training
from svm_core.data.readers import read_chunks
from svm_core.formats import native
from svm_core.formats.disk import replacing
from svm_core.model.trained import TrainedModel
from svm_core.runtime.threads import available_cores
from svm_core.workflows.answers import as_csv, as_json, as_json_lines
from svm_core.workflows.evaluating import score
from svm_core.workflows.options import EvaluateSettings, PredictOptions
from svm_core.workflows.pieces import Warnings
from svm_core.workflows.predicting import Query, answer_pieces, prediction_hints

Data = Annotated[Path, Parameter(help="A file of rows, or `-` for standard input.")]
ModelFile = Annotated[Path, Parameter(help="A file that `svm train` wrote, or a LIBSVM model.")]
Output = Annotated[Path, Parameter(name=("--output", "-o"), help="The model file to write.")]
Validation = Annotated[
    str | None, Parameter(group="Settings", help="Score on this share of the rows, held out; or on this file.")
]


@with_flags(TrainSettings, but=("tags", "wait"))
def train(data: Data, /, *, output: Output, json: Json = False, validation: Validation = None, **flags: Any) -> None:
    paths = [data]
    if validation is None or _is_number(validation):
        flags["validation"] = validation
    else:
        paths.append(Path(validation))
    check_output(output, *paths)
    with display.progress("Reading") as show:
        with ExitStack() as stack:
            files = [stack.enter_context(data_file(path)) for path in paths]
            training = read_training(Form(as_fields(flags), *files))
        model = training.run(lambda done: show("Training", done))
    with replacing(output) as file:
        file.write(native.dumps(model))
    _describe(model, json)


@with_flags(PredictOptions)
def predict(model: ModelFile, data: Data, /, *, json: Json = False, **flags: Any) -> None:
    trained = load_model(model)
    warnings = Warnings(trained)
    # A bar would tear the rows that scroll past it.
    with display.progress("Reading", hidden=sys.stdout.isatty()) as show, data_file(data) as file:
        options = Form(as_fields(flags), file).settings(PredictOptions)
        for chunk in read_chunks(file.path, options, prediction_hints(trained, file.name, options)):
            done = chunk.table.first_row
            for piece in answer_pieces(trained, Query.of(chunk.table, options), True, available_cores()):
                sys.stdout.buffer.write(as_json_lines(piece) if json else as_csv(piece, header=not done))
                warnings.add(piece)
                done += len(piece["predictions"])
                show(f"{done:,} rows", None)
    sys.stdout.flush()
    display.print_warnings(warnings.listed())


@with_flags(EvaluateSettings)
def evaluate(model: ModelFile, data: Data, /, *, json: Json = False, **flags: Any) -> None:
    trained = load_model(model)
    with display.progress("Scoring"), data_file(data) as file:
        settings, contents = read_evaluation(Form(as_fields(flags), file), trained)
        metrics = score(trained, settings, contents, available_cores())
    if json:
        sys.stdout.buffer.write(as_json(metrics) + b"\n")
    else:
        display.print_metrics(metrics)
        display.print_warnings(metrics.get("warnings", ()))


def inspect(model: ModelFile, /, *, json: Json = False) -> None:
    _describe(load_model(model), json)


def _describe(model: TrainedModel, json: bool) -> None:
    if json:
        sys.stdout.buffer.write(as_json(model.summary.model_dump(mode="json")) + b"\n")
    else:
        display.print_summary(model.summary)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
