"""A model's scores on labelled rows."""

from dataclasses import replace

from svm_core.data.readers import Contents, Hints
from svm_core.dataset import labelled
from svm_core.model.notices import guess_notices
from svm_core.model.results import Evaluation
from svm_core.model.trained import TrainedModel
from svm_core.tasks.outcome import Outcome
from svm_core.workflows.options import EvaluateSettings
from svm_core.workflows.pieces import pieces
from svm_core.workflows.rows import hints_for


def evaluation_hints(model: TrainedModel, filename: str | None, settings: EvaluateSettings) -> Hints:
    hints = hints_for(model, filename, [model.summary.params.get("target"), settings.target])
    return replace(hints, last_as_text=model.task.has_classes)


def score(model: TrainedModel, settings: EvaluateSettings, contents: Contents, n_threads: int) -> Evaluation:
    dataset = labelled(model, contents.table, contents.labels, settings.sample_weight, settings.target)
    outcomes = (model.outcome(piece, n_threads, settings.threshold) for _, piece in pieces(model, dataset.table))
    outcome = Outcome.joined(outcomes, dataset.table.n_rows)
    metrics = model.task.report(dataset.targets, outcome)
    warnings = guess_notices(dataset.guesses)
    return Evaluation(metrics, warnings=warnings) if warnings else Evaluation(metrics)
