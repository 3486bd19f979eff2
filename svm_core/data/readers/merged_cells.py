"""Cells that are merged over rows. A sheet stores the value in the first of them only."""

from svm_core.data.readers.sheet_xml import cell_name
from svm_core.data.readers.sheets import Sheet, is_filled
from svm_core.data.table import Guess

# A taller cell beside the header is a caption down the side of the table.
MOST_HEADER_ROWS = 3


def join_header(sheet: Sheet, line: int) -> int | None:
    """If merged cells make the header on this line several rows tall, names its columns in the last, and gives that.

    A column's name is the lowest that it has: the ones above it name groups of columns.
    """
    tall = [
        (top, bottom)
        for (top, _), (bottom, _) in sheet.merged
        if top < line <= bottom + 1 and 0 < bottom - top < MOST_HEADER_ROWS and bottom < len(sheet.cells)
    ]
    if not tall:
        return None
    rows = sheet.cells[min(top for top, _ in tall) : (last := max(bottom for _, bottom in tall) + 1)]
    rows[-1][:] = [next(filter(is_filled, reversed(column)), "") for column in zip(*rows, strict=True)]
    return last


def fill_down(sheet: Sheet, data_lines: set[int]) -> tuple[Guess, ...]:
    """Gives each row of data the value that it shows. A row with nothing else in it stays blank."""
    changed: set[int] = set()
    first, reached = None, dict[int, int]()
    for (top, column), (bottom, _) in sorted(sheet.merged):
        # Merged cells do not overlap, unless the file is damaged.
        if top + 1 not in data_lines or not reached.get(column, -1) < top or column >= len(sheet.cells[top]):
            continue
        reached[column], value = bottom, sheet.cells[top][column]
        for row in range(top + 1, min(bottom + 1, len(sheet.cells)) if is_filled(value) else 0):
            if row + 1 in data_lines and not is_filled(sheet.cells[row][column]):
                sheet.cells[row][column] = value
                changed.add(row)
                first = first or f"{cell_name(top, column)}:{cell_name(bottom, column)}"
    if not changed:
        return ()
    detail = (
        f"Cells that are merged over rows, such as {first}, gave their value to each of those rows. "
        "To leave all but the first empty, set `fill_merged` to false."
    )
    return (Guess("merged_cells", detail, n_rows=len(changed)),)
