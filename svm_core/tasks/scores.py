"""The metrics of a model on some rows."""

from pydantic import NonNegativeFloat, NonNegativeInt

from svm_core.attribute_dict import AttributeDict

Count = NonNegativeInt | NonNegativeFloat  # Of rows, each by its weight.


class ClassScores(AttributeDict):
    precision: float
    recall: float
    f1: float
    support: float


class Scores(AttributeDict):
    """It holds the metrics of the model's task; on the training rows, only the first few of them."""

    novel_share: float | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    baseline: float | None = None  # The accuracy of always naming the commonest class, or the RMSE of the mean.
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    auc: float | None = None
    average_precision: float | None = None
    per_class: dict[str, ClassScores] | None = None
    confusion_matrix: list[list[Count]] | None = None
    n_rows: int | None = None
