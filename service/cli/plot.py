"""`svm plot`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from service.cli import display
from service.cli.flags import as_fields, with_flags
from service.cli.offline import ModelFile
from service.cli.paths import check_output, data_file, load_model
from service.forms import Form
from service.operations.evaluate import read_evaluation
from svm_core.dataset import labelled, make_dataset
from svm_core.errors import InvalidSetting
from svm_core.formats.disk import replacing
from svm_core.model.trained import TrainedModel
from svm_core.params import TrainingSettings, parse_settings
from svm_core.plots import evidence, kinds
from svm_core.plots.kinds import PlotOptions
from svm_core.runtime.threads import available_cores
from svm_core.selection import train
from svm_core.workflows.options import EvaluateSettings

Name = Annotated[str, Parameter(help=f"One of: {', '.join(kinds.KINDS)}.")]
Rows = Annotated[Path | None, Parameter(help="Labelled rows to show and to score, or `-` for standard input.")]
Picture = Annotated[Path, Parameter(name=("--output", "-o"), help="The .svg or .png file to write.")]


@with_flags(EvaluateSettings, but=("threshold",))
def plot(
    model: ModelFile,
    name: Name,
    data: Rows = None,
    /,
    *,
    output: Picture,
    x: Annotated[str | None, Parameter(help=PlotOptions.model_fields["x"].description)] = None,
    y: Annotated[str | None, Parameter(help=PlotOptions.model_fields["y"].description)] = None,
    theme: Annotated[str, Parameter(help="`light` or `dark`.")] = "light",
    **flags: Any,
) -> None:
    from svm_core.plots.drawing import draw

    if (format := output.suffix.lower().removeprefix(".")) not in kinds.MEDIA_TYPES:
        raise InvalidSetting(f"-o {output} names no format. End it with .svg or .png.")
    check_output(output, model, *filter(None, [data]))
    options, trained = parse_settings(PlotOptions, {"x": x, "y": y, "theme": theme}), load_model(model)
    kinds.check_name(name, trained.summary, data is not None, given=data is not None)
    with display.progress("Drawing"):
        found = _evidence(trained, name, data, flags) if data else None
        picture = draw(trained, found, name, format, options)
    with replacing(output) as file:
        file.write(picture)
    if data is None and name in ("boundary", "tube"):
        print("svm: Drew only the support vectors. Give DATA to see other rows too.", file=sys.stderr)


def _evidence(model: TrainedModel, name: str, data: Path, flags: dict[str, Any]) -> evidence.Evidence:
    with data_file(data) as file:
        settings, contents = read_evaluation(Form(as_fields(flags), file), model)
    table, labels = contents.table, contents.labels
    if not model.task.supervised:  # LIBSVM text always has labels, and no plot of novelty shows them.
        labels = None
    dataset = labelled(model, table, labels, settings.sample_weight, settings.target)
    found = evidence.of_other_rows(model, dataset, f"rows of {file.name or 'the input'}", available_cores())
    if name != "convergence":
        return found
    # A model file keeps no history, but its settings train it again.
    params, options = parse_settings(TrainingSettings, model.summary.params).split()
    again = train(make_dataset(table, labels, None, params, options), params)
    if again.classes != model.classes:
        raise InvalidSetting(f"{data} holds other classes than the model's. For convergence, give its training rows.")
    return replace(found, histories=again.histories)
