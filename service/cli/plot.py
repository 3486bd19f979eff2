"""`svm plot`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import svm_core
from service.cli.flags import as_keywords, with_flags
from service.cli.offline import ModelFile
from service.cli.paths import check_output, source
from svm_core.errors import InvalidSetting
from svm_core.plots import kinds
from svm_core.plots.kinds import PlotOptions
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
    column: Annotated[str | None, Parameter(help=PlotOptions.model_fields["column"].description)] = None,
    theme: Annotated[str, Parameter(help="`light` or `dark`.")] = "light",
    **flags: Any,
) -> None:
    if output.suffix.lower().removeprefix(".") not in kinds.MEDIA_TYPES:
        raise InvalidSetting(f"-o {output} names no format. End it with .svg or .png.")
    check_output(output, model, *filter(None, [data]))
    settings: dict[str, Any] = {"x": x, "y": y, "column": column, "theme": theme}
    if data:
        settings |= as_keywords(EvaluateSettings, flags, data) | {"rows": source(data)}
    svm_core.load(model).plot(name, output, **settings)
    if data is None and name in ("boundary", "tube"):
        print("svm: Drew only the support vectors. Give DATA to see other rows too.", file=sys.stderr)
