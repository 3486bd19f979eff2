"""`svm export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from service.cli.offline import ModelFile
from service.cli.paths import check_output, load_model
from svm_core.errors import CannotExport
from svm_core.formats import files
from svm_core.formats.disk import range_path, replacing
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
    trained, beside = load_model(model), range_path(output)
    content = files.dumps(trained, format, number_classes=number_classes)
    with replacing(output) as file:
        file.write(content)
        if format != "libsvm":
            return
        check_output(beside, model)
        try:
            ranges = files.dumps(trained, "libsvm-range")
        except CannotExport:  # It needs none, or the model would have been refused too.
            beside.unlink(missing_ok=True)  # An earlier model's would be taken for this one's.
            return
        with replacing(beside) as range_file:
            range_file.write(ranges)
    if needs_ranges(trained):
        print(f"svm: This model scales its rows. Pass them through `svm-scale -r {beside}` first.", file=sys.stderr)
