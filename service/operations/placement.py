"""Where a prediction is done: on the event loop if that is sooner than leaving it, in a thread, or in a child."""

from typing import Literal

from service.work.bounds import work_for
from service.work.parse_cost import MOST_TABLE_BYTES
from svm_core.model.trained import TrainedModel
from svm_core.workflows.predicting import Query, longest_label

Place = Literal["loop", "thread", "child"]

# In multiply-adds, of which a core does about 10¹⁰ a second.
INLINE_WORK = 2 * 10**7
WORK_TO_ANSWER_A_ROW, WORK_TO_ANSWER_A_CLASS = 1000, 200
# Beyond this, work goes to a child, which can be stopped.
THREAD_WORK, THREAD_PYTHON_WORK = 5 * 10**9, 10**8
THREAD_EFFECTS_WORK = 5 * 10**8  # Much of it holds the GIL.
# A child is chosen by a size in bytes, and a byte of body takes about as long as this many multiply-adds.
WORK_OF_A_BYTE = 1000
# Text costs by its length, which the number of rows does not show.
INLINE_TEXT_BYTES = 2**13
# The serving process holds the GIL while it writes an answer. Cells are what it writes one by one.
MOST_SCORES_WRITTEN, MOST_CELLS_WRITTEN, MOST_LETTERS_WRITTEN = 200_000, 5000, 2**21
CELLS_TO_EXPLAIN = 100
# The labels of so few rows are not measured.
FEW_ROWS = 16


def for_rows(model: TrainedModel, n_rows: int, n_bytes: int, is_matrix: bool, may_block: bool = True) -> Place:
    """For labels and scores alone. `n_bytes` is the size of the body."""
    if n_rows > FEW_ROWS and n_rows * longest_label(model) > MOST_LETTERS_WRITTEN:
        return "child"
    work, n_classes, is_short = n_rows * model.work_per_row, len(model.classes), n_bytes <= INLINE_TEXT_BYTES
    to_answer = n_rows * (WORK_TO_ANSWER_A_ROW + WORK_TO_ANSWER_A_CLASS * n_classes)
    if may_block and (is_matrix or is_short) and work + to_answer <= INLINE_WORK:
        return "loop"
    python_work = work - n_rows * model.machines.work_per_row
    if not is_short and (model.features.is_wide or python_work > THREAD_PYTHON_WORK):
        return "child"
    if not is_matrix and n_bytes > MOST_TABLE_BYTES:
        return "child"
    return "thread" if work <= THREAD_WORK and n_rows * max(n_classes, 1) <= MOST_SCORES_WRITTEN else "child"


def for_query(model: TrainedModel, query: Query, n_bytes: int, in_csv: bool) -> Place:
    """Explanations, kept columns and CSV take longer to write."""
    options, table, kept = query
    n_rows, explains = table.n_rows, "explanations" in options.include
    n_effects = n_rows * query.n_effects(model) if (has_effects := "column_effects" in options.include) else 0
    if has_effects and (n_effects > MOST_CELLS_WRITTEN or work_for(model, query) > THREAD_EFFECTS_WORK):
        return "child"
    if in_csv or explains or options.keep:
        n_parts = query.n_contributions(model)
        n_cells = len(kept.positions) + (1 + query.n_scores(model, True)) * in_csv
        n_cells += n_parts + CELLS_TO_EXPLAIN * explains
        n_letters = (1 + n_parts) * longest_label(model)
        if n_rows * n_cells > MOST_CELLS_WRITTEN or n_rows * n_letters > MOST_LETTERS_WRITTEN:
            return "child"
    return for_rows(model, n_rows, n_bytes, not isinstance(table.cells, tuple), not (explains or has_effects))
