"""Whether a prediction is done sooner than it could be handed to a thread."""

from svm_core.model import Model

# In multiply-adds, of which a core does about 10¹⁰ a second.
INLINE_WORK = 2 * 10**7
WORK_TO_ANSWER_A_ROW = 1000
# Text costs by its length, which the number of rows does not show.
INLINE_TEXT_BYTES = 2**13


def is_quick(model: Model, n_rows: int, n_bytes: int, *, is_matrix: bool) -> bool:
    if not is_matrix and n_bytes > INLINE_TEXT_BYTES:
        return False
    return n_rows * (model.work_per_row + WORK_TO_ANSWER_A_ROW) <= INLINE_WORK
