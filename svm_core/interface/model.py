"""The model that a Python user holds."""

import threading
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from svm_core.errors import InvalidModelFile, InvalidSetting, SvmWarning
from svm_core.formats import disk, files, native
from svm_core.formats.disk import FilePath
from svm_core.interface import report
from svm_core.interface.inputs import rows_of
from svm_core.interface.picture import Plot, format_for
from svm_core.interface.progress import Progress, Watcher, reporting
from svm_core.interface.rows import File, Rows
from svm_core.interface.values import as_name, plain, read_keywords
from svm_core.model.results import Evaluation
from svm_core.model.summary import Summary, TraceStep
from svm_core.model.support_vectors import SupportVector, support_page
from svm_core.model.trained import TrainedModel
from svm_core.params import Extra, parse_settings
from svm_core.plots import evidence, kinds
from svm_core.runtime.threads import available_cores
from svm_core.workflows.answers import Answer, as_columns
from svm_core.workflows.evaluating import evaluation_hints, score
from svm_core.workflows.kept import EVERY_COLUMN
from svm_core.workflows.options import EvaluateSettings, PredictOptions
from svm_core.workflows.plotting import evidence_from
from svm_core.workflows.predicting import Query, answer, prediction_hints

_DRAWING = threading.Lock()  # matplotlib's settings are global.


class Model:
    """What `svm_core.train` and `svm_core.load` return. Threads may share one.

    Its methods take `rows` in any form that `train` does, and the API's settings as keywords.
    """

    def __init__(
        self, trained: TrainedModel, sample: evidence.Evidence | None = None, label_dtype: np.dtype | None = None
    ) -> None:
        self.trained, self._sample = trained, sample
        self._dtype = _prediction_dtype(trained, label_dtype)

    @property
    def summary(self) -> Summary:
        """What the API says of a model: its settings, columns, metrics and warnings."""
        return self.trained.summary

    @property
    def classes(self) -> np.ndarray:
        """In the order of the probabilities and the decision values. Empty, unless the model is a classifier."""
        return np.array(self.trained.classes, self._dtype)

    def predict(self, rows: Any, *, progress: Watcher = None, **settings: Any) -> np.ndarray:
        """A label or a number for each row. The settings are `threshold`, and the remedies for an ambiguous file."""
        return np.asarray(self._answer(rows_of(rows), _only(settings), progress)["predictions"])

    def predict_proba(self, rows: Any, *, progress: Watcher = None, **settings: Any) -> np.ndarray:
        """A column for each of `classes`. The model must have been trained with `probability=True`."""
        if not self.summary.params.probability:
            raise InvalidSetting("This model has no probabilities. Train a classifier with probability=True.")
        return np.asarray(self._answer(rows_of(rows), _only(settings, "probabilities"), progress)["probabilities"])

    def decision_function(self, rows: Any, *, progress: Watcher = None, **settings: Any) -> np.ndarray:
        """A number for each row; or, of more than two `classes`, a column for each."""
        return np.asarray(self._answer(rows_of(rows), _only(settings, "decision_values"), progress)["decision_values"])

    def predict_table(
        self,
        rows: Any,
        *,
        include: Extra | Iterable[Extra] = (),
        keep: Any = (),
        progress: Watcher = None,
        **settings: Any,
    ) -> Any:
        """The columns of the CSV answer: in a frame of the kind given, as records for records, or else in a dict."""
        given = rows_of(rows)
        result = self._answer(given, settings | {"include": include, "keep": keep}, progress, with_scores=True)
        return given.answer(dict(as_columns(result)))

    def evaluate(
        self, rows: Any, target: Any = None, *, labels: Any = None, progress: Watcher = None, **settings: Any
    ) -> Evaluation:
        """Scores on `labels`, or on the column `target`, which by default is the one trained on."""
        options = read_keywords(EvaluateSettings, settings | {"target": target})
        with reporting(progress) as tell:
            contents = rows_of(rows).read(options, partial(evaluation_hints, self.trained, settings=options), labels)
            tell(Progress("scoring"))
            scores = score(self.trained, options, contents, available_cores())
        _warn(scores.get("warnings", ()), stacklevel=3)
        return scores

    def support_vectors(self, *, limit: int | None = None) -> list[SupportVector]:
        """The training rows that the model rests on: all of them, or the first `limit`."""
        found: list[SupportVector] = []
        while page := support_page(self.trained, len(found), self.summary.n_support if limit is None else limit):
            found += page
        return found

    def trace(self) -> list[TraceStep]:
        """The steps that the solver `platt` or `simplified` recorded."""
        return self.trained.trace_steps(0, len(self.trained.trace))

    def plots(self) -> list[str]:
        """The names of the plots that can be drawn without being given rows."""
        return [plot.name for plot in kinds.available(self.summary, self._sample is not None)]

    def plot(
        self,
        name: str,
        path: FilePath | None = None,
        *,
        rows: Any = None,
        labels: Any = None,
        format: kinds.Format | None = None,
        x: Any = None,
        y: Any = None,
        column: Any = None,
        theme: Literal["light", "dark"] = "light",
        progress: Watcher = None,
        **settings: Any,
    ) -> Plot:
        """A picture, which is also written to `path` if one is given. Its ending then decides the format.

        It shows the training rows, or else the labelled `rows` given here, which are read as `evaluate` reads them.
        """
        format, sample, has_rows = format_for(path, format), self._sample, rows is not None
        axes = {axis: as_name(given) for axis, given in (("x", x), ("y", y), ("column", column)) if given is not None}
        options = parse_settings(kinds.PlotOptions, axes | {"theme": theme})
        reading = read_keywords(EvaluateSettings, settings)
        if reading.threshold is not None:
            raise InvalidSetting("A plot shows the model's own threshold. Remove threshold.")
        kinds.check_name(name, self.summary, has_rows or sample is not None, given=has_rows)
        with reporting(progress) as tell:
            if has_rows:
                given = rows_of(rows)
                contents = given.read(reading, partial(evaluation_hints, self.trained, settings=reading), labels)
                sample = evidence_from(self.trained, name, reading, contents, given.name or "the input")
            tell(Progress("drawing"))
            draw = partial(_draw, self.trained, sample, name, options)
            plot = Plot(format, draw(format), draw)
        if path is not None:
            plot.save(path)
        return plot

    def save(self, path: FilePath) -> Path:
        """Write the file that `load`, the command and the server read. It replaces `path` only once it is whole."""
        return self.export("native", path)

    def export(self, format: files.Format, path: FilePath, *, number_classes: bool = False) -> Path:
        """As `save`, in any format. A LIBSVM model gets its range file beside it, as `PATH.range`."""
        target = Path(path).expanduser()
        disk.write_model(self.trained, target, format, number_classes=number_classes)
        return target

    def __repr__(self) -> str:
        summary, headline = self.summary, self.trained.task.headline
        facts = [summary.task, f"{summary.params['kernel']} kernel", f"{summary.n_support:,} support vectors"]
        if (scores := summary.metrics.validation) and (held_out := scores.get(headline)) is not None:
            facts.append(f"held-out {headline} {held_out:.4g}")
        if count := len(summary.warnings):
            facts.append(f"{count} warning{'s' * (count > 1)}")
        return f"<Model: {', '.join(facts)}>"

    def _repr_html_(self) -> str:
        return report.as_html(self.summary)

    def __getstate__(self) -> dict[str, Any]:
        """The model's own file, which later versions read too."""
        sample = self._sample and evidence.dumps(self._sample)
        return {"file": native.dumps(self.trained), "sample": sample, "dtype": self._dtype}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.trained, self._dtype = native.loads(state["file"]), state["dtype"]
        self._sample = state["sample"] and evidence.loads(state["sample"])

    def _answer(self, rows: Rows, settings: dict[str, Any], progress: Watcher, *, with_scores: bool = False) -> Answer:
        options, keep = read_keywords(PredictOptions, settings), list[str]()
        if options.keep and not isinstance(rows, File):  # Taken from the user's own rows, cells keep their types.
            options, keep = options.model_copy(update={"keep": ()}), list(options.keep)
        with reporting(progress) as tell:
            table = rows.read(options, partial(prediction_hints, self.trained, options=options)).table
            positions = {name: table.position(name, "keep") for name in keep if name != EVERY_COLUMN}
            if EVERY_COLUMN in keep:
                positions = {table.name(position): position for position in range(table.n_columns)}
            query, report_done = Query.of(table, options), lambda done: tell(Progress("predicting", done))
            result = answer(self.trained, query, with_scores, available_cores(), report_done)
        _warn(result.get("warnings", ()), stacklevel=4)
        kept = {name: rows.column(table, position) for name, position in positions.items()}
        return result | {
            "predictions": np.array(result["predictions"], self._dtype),
            "kept": kept or plain(result.get("kept", {})),
        }


def load(path: FilePath) -> Model:
    """A model from our own file, or from LIBSVM's with `PATH.range` if that exists. Loading never runs code."""
    try:
        return Model(disk.read_model(Path(path).expanduser()))
    except InvalidModelFile as error:
        raise InvalidModelFile(f"{path}: {error}") from None


def _draw(
    trained: TrainedModel, sample: evidence.Evidence | None, name: str, options: kinds.PlotOptions, format: kinds.Format
) -> bytes:
    from svm_core.plots.drawing import draw  # Only those who draw pay for matplotlib.

    with _DRAWING:
        return draw(trained, sample, name, format, options)


def _only(settings: dict[str, Any], *include: Extra) -> dict[str, Any]:
    if settings.keys() & {"include", "keep"}:
        raise InvalidSetting("This method gives one array. For include and keep, call predict_table.")
    return settings | {"include": include}


def _prediction_dtype(trained: TrainedModel, given: np.dtype | None) -> np.dtype:
    """The labels' own dtype, if it is known and the classes are still of its kind."""
    if not trained.classes:
        return np.dtype(float if trained.task.continuous else int)
    are_texts = isinstance(trained.classes[0], str)
    if given is not None and given.kind in ("U" if are_texts else "biuf"):
        return given
    return np.dtype(object) if are_texts else np.array(trained.classes).dtype


def _warn(notices: Iterable[Mapping[str, Any]], stacklevel: int) -> None:
    for notice in notices:
        column, detail = notice["column"], notice["detail"]
        warning = SvmWarning(f"Column {column!r}: {detail}" if column and repr(column) not in detail else detail)
        warning.code, warning.column, warning.count = notice["code"], column, notice["count"]
        warnings.warn(warning, stacklevel=stacklevel)
