"""What a request may cost the server, worked out before the work begins. The command line has no such limits."""

from service.errors import AnswerTooLarge, KeyNotAllowed, TooMuchWork
from svm_core.model.trained import TrainedModel
from svm_core.workflows.predicting import Query

# In multiply-adds: about an hour of one core, as training may take.
MOST_WORK = 4 * 10**13
# To weigh and rank one support vector for a row's explanation.
WORK_TO_RANK = 300
# An evaluation ranks the rows for each class, so it holds all its scores at once.
MOST_SCORES = 50_000_000
# The fewest bytes that each is usually written in.
LABEL_BYTES, KEPT_BYTES, SCORE_BYTES, CONTRIBUTION_BYTES, EFFECT_BYTES = 1, 1, 18, 55, 8
# A text has fewer contributions than its model has words.
CONTRIBUTIONS_OF_A_TEXT = 10


def check_may_see(model: TrainedModel, query: Query, may_see_rows: bool) -> None:
    if "explanations" in query.options.include and model.explains_by_rows and not may_see_rows:
        raise KeyNotAllowed(
            "This model's explanations name training rows, which a key for predicting may not see. "
            "Leave 'explanations' out of include, or use the API key."
        )


def work_for(model: TrainedModel, query: Query) -> int:
    each = model.machines.work_per_row
    if "explanations" in query.options.include:
        each = 3 * each + WORK_TO_RANK * model.summary.n_support * model.explains_by_rows
    if "column_effects" in query.options.include:
        each += model.effects.work_per_row(query.n_held)
    return query.table.n_rows * each


def check_prediction(model: TrainedModel, query: Query, with_scores: bool, most_bytes: int) -> None:
    """The answer's size is estimated from below here, and counted as it is written."""
    n_contributions = query.n_contributions(model)
    if not model.explains_by_rows:  # A feature that is 0 contributes nothing.
        n_held = len(model.schema.used) if query.table.first_index is None else 0
        n_contributions = min(n_contributions, n_held + CONTRIBUTIONS_OF_A_TEXT * model.features.is_wide)
    each = LABEL_BYTES + min(map(len, map(str, model.classes)), default=0) + KEPT_BYTES * len(query.kept.positions)
    each += SCORE_BYTES * query.n_scores(model, with_scores) + CONTRIBUTION_BYTES * n_contributions
    each += EFFECT_BYTES * query.n_effects(model)
    check_answer_size(query.table.n_rows * each, most_bytes)
    _check_work(work_for(model, query), query.table.n_rows)


def check_answer_size(n_bytes: int, most_bytes: int) -> None:
    if n_bytes > most_bytes:
        raise AnswerTooLarge(
            f"The answer would be larger than this server's limit of {most_bytes:,} bytes. Send fewer rows at a time, "
            "ask for less with include, top and keep, use `svm predict`, or raise SVM_MAX_ANSWER_BYTES."
        )


def check_evaluation(model: TrainedModel, n_rows: int) -> None:
    if (n_classes := len(model.classes)) > 2 and n_rows * n_classes > MOST_SCORES:
        raise TooMuchWork(
            f"{n_rows:,} rows of {n_classes:,} classes make more scores than the limit of {MOST_SCORES:,}. "
            f"Send a sample of {MOST_SCORES // n_classes:,} rows, or use `svm evaluate`."
        )
    _check_work(n_rows * model.machines.work_per_row, n_rows)


def _check_work(work: int, n_rows: int) -> None:
    if work > MOST_WORK:
        raise TooMuchWork(
            f"With this model, {n_rows:,} rows take more than the limit of {MOST_WORK:.0e} multiply-adds, "
            f"about an hour of one core. Send {n_rows * MOST_WORK // work:,} rows at a time, or use the command line."
        )
