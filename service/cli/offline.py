"""The commands that work on files, with no server. They call `svm_core` as any user would."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import svm_core
from service.cli import display
from service.cli.arguments import as_keywords, check_output, source, with_flags
from svm_core.data.readers import read_chunks
from svm_core.errors import InvalidSetting
from svm_core.formats.disk import range_path
from svm_core.formats.libsvm.exporting import needs_ranges
from svm_core.interface.progress import Progress, reporting
from svm_core.interface.rows import File
from svm_core.plots import kinds
from svm_core.runtime.threads import available_cores
from svm_core.workflows.answers import as_csv, as_json_lines
from svm_core.workflows.options import EvaluateSettings, PredictOptions, TrainOptions
from svm_core.workflows.pieces import Warnings
from svm_core.workflows.predicting import Query, answer_pieces, prediction_hints

Data = Annotated[Path, Parameter(help="A file of rows, or `-` for standard input.")]
ModelFile = Annotated[Path, Parameter(help="A file that `svm train` wrote, or a LIBSVM model.")]
Output = Annotated[Path, Parameter(name=("--output", "-o"), help="The model file to write.")]
Picture = Annotated[Path, Parameter(name=("--output", "-o"), help="The .svg or .png file to write.")]
PlotName = Annotated[str, Parameter(help=f"One of: {', '.join(kinds.KINDS)}.")]
ShownRows = Annotated[Path | None, Parameter(help="Labelled rows to show and to score, or `-` for standard input.")]
Json = Annotated[bool, Parameter(help="Print JSON, for programs.")]
Validation = Annotated[
    str | None, Parameter(group="Settings", help="Score on this share of the rows, held out; or on this file.")
]


@with_flags(TrainOptions)
def train(data: Data, /, *, output: Output, json: Json = False, validation: Validation = None, **flags: Any) -> None:
    if validation is None or _is_number(validation):
        check_output(output, data)
        settings = as_keywords(TrainOptions, flags | {"validation": validation})
    else:
        check_output(output, data, Path(validation))
        settings = as_keywords(TrainOptions, flags) | {"validation": source(Path(validation))}
    model = svm_core.train(source(data), **settings)
    model.save(output)
    display.print_summary(model.summary, json)


@with_flags(PredictOptions)
def predict(model: ModelFile, data: Data, /, *, json: Json = False, **flags: Any) -> None:
    # As `Model.predict_table`, but a chunk at a time, so that the file may be larger than memory.
    trained, options = svm_core.load(model).trained, PredictOptions(**as_keywords(PredictOptions, flags))
    file, notices = File(source(data)), Warnings(trained)
    # A bar would tear the rows that scroll past it.
    with reporting(False if sys.stdout.isatty() else None) as report, file.on_disk() as path:
        for chunk in read_chunks(path, options, prediction_hints(trained, file.name, options)):
            done = chunk.table.first_row
            for piece in answer_pieces(trained, Query.of(chunk.table, options), True, available_cores()):
                sys.stdout.buffer.write(as_json_lines(piece) if json else as_csv(piece, header=not done))
                notices.add(piece)
                done += len(piece["predictions"])
                report(Progress("predicting", n_rows=done))
    sys.stdout.flush()
    display.print_warnings(notices.listed())


@with_flags(EvaluateSettings)
def evaluate(model: ModelFile, data: Data, /, *, json: Json = False, **flags: Any) -> None:
    with warnings.catch_warnings(action="ignore", category=svm_core.SvmWarning):  # The scores list them too.
        scores = svm_core.load(model).evaluate(source(data), **as_keywords(EvaluateSettings, flags))
    display.print_scores(scores, json)


def inspect(model: ModelFile, /, *, json: Json = False) -> None:
    display.print_summary(svm_core.load(model).summary, json)


@with_flags(kinds.PlotOptions, EvaluateSettings, but=("threshold",))
def plot(model: ModelFile, name: PlotName, data: ShownRows = None, /, *, output: Picture, **flags: Any) -> None:
    if output.suffix.lower().removeprefix(".") not in kinds.MEDIA_TYPES:
        raise InvalidSetting(f"-o {output} names no format. End it with .svg or .png.")
    check_output(output, model, *filter(None, [data]))
    settings = {option: flags.pop(option) for option in kinds.PlotOptions.model_fields if option in flags}
    if data:
        settings |= as_keywords(EvaluateSettings, flags) | {"rows": source(data)}
    svm_core.load(model).plot(name, output, **settings)
    if data is None and name in ("boundary", "tube"):
        print("svm: Drew only the support vectors. Give DATA to see other rows too.", file=sys.stderr)


def export(
    model: ModelFile,
    /,
    *,
    format: Annotated[Literal["native", "libsvm", "onnx"], Parameter(help="`libsvm` also writes OUTPUT.range.")],
    output: Output,
    number_classes: Annotated[bool, Parameter(help="LIBSVM: write each label as its position, from 0.")] = False,
) -> None:
    check_output(output, model)
    loaded, beside = svm_core.load(model), range_path(output)
    if format == "libsvm":
        check_output(beside, model)
    loaded.export(format, output, number_classes=number_classes)
    if format == "libsvm" and needs_ranges(loaded.trained):
        print(f"svm: This model scales its rows. Pass them through `svm-scale -r {beside}` first.", file=sys.stderr)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
