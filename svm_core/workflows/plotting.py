"""What a plot shows, gathered from labelled rows that a user gives."""

from dataclasses import replace

from svm_core.data.readers import Contents
from svm_core.dataset import labelled
from svm_core.errors import InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.params import TrainingSettings, parse_settings
from svm_core.plots import evidence
from svm_core.runtime.threads import available_cores
from svm_core.workflows.options import EvaluateSettings
from svm_core.workflows.training import Training


def evidence_from(
    model: TrainedModel, plot: str, settings: EvaluateSettings, contents: Contents, source: str
) -> evidence.Evidence:
    if not model.task.supervised:  # LIBSVM text always has labels, and no plot of novelty shows them.
        contents = Contents(contents.table)
    dataset = labelled(model, contents.table, contents.labels, settings.sample_weight, settings.target)
    found = evidence.of_other_rows(model, dataset, f"rows of {source}", available_cores())
    if plot != "convergence":
        return found
    # A model file keeps no history, but its settings train it again. They hold what a search chose.
    once = model.summary.params | {"cv": None, "validation": None, "search": None}
    again = Training.of(parse_settings(TrainingSettings, once), contents, None, None).run()
    if again.classes != model.classes:
        raise InvalidSetting(
            f"The rows of {source} hold other classes than the model's. For convergence, give its training rows."
        )
    return replace(found, histories=again.histories)
