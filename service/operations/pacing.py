"""Where a prediction is done: on the event loop if that is sooner than leaving it, in a thread, or in a child."""

from service.work.parse_cost import MOST_TABLE_BYTES
from svm_core.model.trained import TrainedModel

# In multiply-adds, of which a core does about 10¹⁰ a second.
INLINE_WORK = 2 * 10**7
WORK_TO_ANSWER_A_ROW, WORK_TO_ANSWER_A_CLASS = 1000, 200
# Beyond this, work goes to a child, which can be stopped.
THREAD_WORK, THREAD_PYTHON_WORK = 5 * 10**9, 10**8
# A thread holds the GIL while it writes these.
MOST_THREAD_SCORES = 200_000
# Text costs by its length, which the number of rows does not show.
INLINE_TEXT_BYTES = 2**13


def is_quick(model: TrainedModel, n_rows: int, n_bytes: int, *, is_matrix: bool) -> bool:
    if not is_matrix and n_bytes > INLINE_TEXT_BYTES:
        return False
    to_answer = WORK_TO_ANSWER_A_ROW + WORK_TO_ANSWER_A_CLASS * len(model.classes)
    return n_rows * (model.work_per_row + to_answer) <= INLINE_WORK


def suits_a_thread(model: TrainedModel, n_rows: int, n_bytes: int, *, is_matrix: bool) -> bool:
    """Whether it is soon over, and spends no more than a moment in Python."""
    python_work = n_rows * (model.work_per_row - model.machines.work_per_row)
    if n_bytes > INLINE_TEXT_BYTES and (model.features.is_wide or python_work > THREAD_PYTHON_WORK):
        return False
    if not is_matrix and n_bytes > MOST_TABLE_BYTES:
        return False
    return n_rows * model.work_per_row <= THREAD_WORK and n_rows * max(len(model.classes), 1) <= MOST_THREAD_SCORES
