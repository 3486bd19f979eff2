"""`svm export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import svm_core
from service.cli.offline import ModelFile
from service.cli.paths import check_output
from svm_core.formats.disk import range_path
from svm_core.formats.libsvm.exporting import needs_ranges


def export(
    model: ModelFile,
    /,
    *,
    format: Annotated[Literal["native", "libsvm", "onnx"], Parameter(help="`libsvm` also writes OUTPUT.range.")],
    output: Annotated[Path, Parameter(name=("--output", "-o"), help="The file to write.")],
    number_classes: Annotated[
        bool, Parameter(negative=(), help="LIBSVM: write each label as its position among the classes, from 0.")
    ] = False,
) -> None:
    check_output(output, model)
    loaded, beside = svm_core.load(model), range_path(output)
    if format == "libsvm":
        check_output(beside, model)
    loaded.export(format, output, number_classes=number_classes)
    if format == "libsvm" and needs_ranges(loaded.trained):
        print(f"svm: This model scales its rows. Pass them through `svm-scale -r {beside}` first.", file=sys.stderr)
