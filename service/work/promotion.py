"""Whether a model is good enough to take its alias."""

from typing import Any

from service.schemas import Promotion, TrainSettings
from svm_core.errors import InvalidSetting
from svm_core.model.summary import Notice
from svm_core.params import Params
from svm_core.selection.scoring import LOWER_IS_BETTER
from svm_core.tasks import TASKS


def plan(settings: TrainSettings, params: Params, has_validation_rows: bool) -> Promotion | None:
    """Refuses a `min_score` that could never be compared, or never be met."""
    alias, bar, metric = settings.alias, settings.min_score, TASKS[params.task].metric(params)
    if bar is None:
        return Promotion(alias=alias) if alias else None
    if alias is None:
        raise InvalidSetting("'min_score' decides whether an alias moves, and none is given. Add 'alias'.")
    if not TASKS[params.task].supervised:
        raise InvalidSetting("A novelty model has no score to compare with 'min_score'. Remove 'min_score'.")
    if not (has_validation_rows or params.cv or params.validation or params.search):
        raise InvalidSetting("'min_score' needs a score on held-out rows. Add 'cv', 'validation' or 'search'.")
    if bar < 0 if metric in LOWER_IS_BETTER else bar > 1:
        raise InvalidSetting(
            f"'min_score' cannot be {bar:g}: no model has such a score by the metric {metric!r}. "
            "Write a share as 0.9, not 90, or choose another 'metric'."
        )
    return Promotion(alias=alias, min_score=bar, metric=metric)


def objection(promotion: Promotion, summary: dict[str, Any]) -> Notice | None:
    """Why the trained model must not take the alias."""
    bar = promotion.min_score
    if bar is None:
        return None
    metric = promotion.metric
    score = summary["metrics"].get("validation", {}).get(metric)
    if score is not None and (score <= bar if metric in LOWER_IS_BETTER else score >= bar):
        return None
    reason = (
        f"the held-out rows give no {metric} to compare with min_score"
        if score is None
        else f"its validation {metric} of {score} is worse than the min_score of {bar}"
    )
    return Notice(
        code="min_score_not_met",
        detail=f"The alias {promotion.alias!r} did not move to this model, because {reason}. "
        f"PUT /aliases/{promotion.alias} moves it all the same.",
    )
