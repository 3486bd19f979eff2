"""Rows that sum up other rows. A word alone proves nothing, since a company may be called Total."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from svm_core.data.readers.numbers import is_word, other_numbers

_TOTAL = (
    "(?:grand |sub[- ]?|sous[- ])?tota(?:ls?|les?|ux|al)|sums?|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|suma|soma|somme"
    "|summa|razem|toplam|итого|всего|[合总總小][计計]|합계"
)
_MEAN = "mean|average|avg|moyenne|mittelwert|durchschnitt|promedio|m[eé]dia|среднее|平均值?"
_STATISTIC = r"median|min(?:imum)?|max(?:imum)?|count|variance|sd|std|std?\.? ?dev|standard deviation"
_ANY = f"{_TOTAL}|{_MEAN}|{_STATISTIC}"
# The first also finds `Lyon total` and `Total (EUR)`.
_MENTIONS = rf"(?i)^(?:(?:[^ ]+ ){{0,3}}[*(=]*(?:{_ANY})|all|overall)(?:[ :.*)：]+[^ ]*){{0,2}}$"
_IS_TOTAL, _IS_MEAN, _IS_ANY = (rf"(?i)^[*(= ]*(?:{words})[ :.*)：]*$" for words in (_TOTAL, _MEAN, _ANY))
# Beside its word, a summary holds only numbers, perhaps with a unit, and dashes.
_AMOUNT = r"^(?:[-–—]*|[-+(]?[^\w\s]?\s?[0-9][0-9.,'\s]*[^0-9]{0,4})$"
_IS_NEVER_A_NAME = r"(?i)^\W*(?:grand |sub[- ]?)totals?\W*$"

MOST_LABEL_COLUMNS = 3
MOST_SUMMARIES_BELOW = 12
# Totals are often rounded, or are the sums of numbers that were rounded afterwards.
ROUNDING = 0.002
# The share of its cells that makes a column usually filled, or usually a number.
USUALLY = 0.8
# Among fewer rows, a number is often the sum or the mean of the others by chance.
MANY_ROWS = 10


def names_a_summary(cells: list[str]) -> bool:
    """Whether the row is a word such as Total, and numbers."""
    words = [cell for cell in cells if is_word(cell)]
    return len(words) == 1 and bool(re.match(_IS_TOTAL, words[0]) or re.match(_IS_MEAN, words[0]))


@dataclass(frozen=True)
class Block:
    """Some rows of a table, column by column."""

    lines: np.ndarray
    values: np.ndarray  # A row for each column. NaN where a cell is no number.
    is_text: np.ndarray
    texts: pl.Series  # The columns of text, one after another, stripped.

    def text(self, column: int) -> pl.Series:
        """The column that is at this place among those of text."""
        return self.texts.slice(column * len(self.lines), len(self.lines))

    @cached_property
    def has_text(self) -> np.ndarray:
        return self.texts.str.len_bytes().to_numpy().reshape(-1, len(self.lines)) > 0

    @cached_property
    def has_digits(self) -> np.ndarray:
        """Whether each cell of text begins as a number or a date does."""
        return self.texts.str.contains("^[-+]?[0-9]").to_numpy().reshape(-1, len(self.lines))


@dataclass(frozen=True)
class _Suspects:
    """Rows that may be summaries, and what their text shows."""

    rows: np.ndarray
    labels: pl.Series  # The cell with a word such as Total, or "".
    # How many usual cells of text the row lacks, its label counting double if it stands in place of a number or a
    # date. Zero if the row has other words. Beside a word such as Max or Average, any number of gaps count as one.
    gaps: np.ndarray
    has_words: np.ndarray

    def are(self, pattern: str) -> np.ndarray:
        return self.labels.str.contains(pattern).to_numpy()


class Totals:
    """Follows a table from its top. Its tallies hold each column's count, sum and sum of squares."""

    def __init__(self, width: int, decimal: str) -> None:
        self._decimal = decimal
        self._whole, self._group = np.zeros((2, 3, width, 1))
        self._n_rows, self._n_texts = 0, np.zeros(width)
        # Words such as Total that have turned out to be ordinary values.
        self._values: set[str] = set()

    def find(self, block: Block, is_last: bool) -> np.ndarray:
        """Which rows are summaries."""
        is_first = not self._n_rows
        if is_first and is_last and len(block.lines) == 1:
            return np.zeros(1, bool)
        self._n_rows += len(block.lines)
        self._n_texts[block.is_text] += block.has_text.sum(axis=1)
        suspects = self._suspects(block)
        if is_first and is_last and len(suspects.rows) and (suspects.gaps.any() or suspects.are(_IS_TOTAL).any()):
            block = self._with_amounts(block)
        found = np.zeros(len(block.lines), bool)
        found[suspects.rows] = self._subtotals(block, suspects)
        if is_last:
            self._find_below(block, suspects, found)
        if is_first and is_last and not found[0] and 0 in suspects.rows[:1] and suspects.labels[0]:
            first = block.values[:, :1]
            found[0] = _Match(first, self._whole - _tally(first)).is_beyond_doubt[0]
        return found

    def _with_amounts(self, block: Block) -> Block:
        """With the values of cells such as `$1,200`. A long table is spared that work."""
        amounts = block.texts.str.extract(r"^[^\w\s-]?\s?(-?[0-9](?:[0-9.,'\s]*[0-9])?)[^0-9]{0,4}$")
        values = block.values.copy()
        values[block.is_text] = other_numbers(amounts, self._decimal)[0].reshape(block.has_text.shape)
        return replace(block, values=np.where(np.isnan(block.values), values, block.values))

    def _suspects(self, block: Block) -> _Suspects:
        n_rows, n_columns = len(block.lines), len(block.has_text)
        is_usual = self._n_texts[block.is_text] >= min(USUALLY * self._n_rows, self._n_rows - 1)
        label_columns = np.full(n_rows, -1)
        if n_columns:
            mentions = block.texts.slice(0, MOST_LABEL_COLUMNS * n_rows).str.contains(_MENTIONS).to_numpy()
            by_column = mentions.reshape(-1, n_rows)
            label_columns = np.where(by_column.any(axis=0), by_column.argmax(axis=0), -1)
        rows = np.flatnonzero((label_columns >= 0) | (is_usual.any() & ~block.has_text.any(axis=0)))
        if not len(rows):
            return _Suspects(rows, block.texts.clear(), rows, rows)

        columns = label_columns[rows]
        labels = block.texts.gather(np.maximum(columns, 0) * n_rows + rows).str.to_lowercase()
        cells = block.texts.gather((np.arange(n_columns)[:, None] * n_rows + rows).ravel())
        is_label = np.arange(n_columns)[:, None] == columns
        has_words = ~(is_label | cells.str.contains(_AMOUNT).to_numpy().reshape(n_columns, -1)).all(axis=0)
        is_empty = cells.str.contains("^[-–—]*$").to_numpy().reshape(n_columns, -1)
        others = block.has_text & (label_columns < 0)
        n_digits = (block.has_digits & others).sum(axis=1, keepdims=True)
        is_lacking = ~is_label & is_usual[:, None] & (is_empty | (n_digits == 0) & others.any())
        is_misplaced = is_label & (n_digits > USUALLY * others.sum(axis=1, keepdims=True))
        most_gaps = np.where(labels.str.contains(f"(?i){_MEAN}|{_STATISTIC}").to_numpy(), 1, n_columns)
        gaps = np.minimum(is_lacking.sum(axis=0), most_gaps) + 2 * is_misplaced.sum(axis=0)
        return _Suspects(rows, labels, np.where(has_words, 0, gaps), has_words)

    def _subtotals(self, block: Block, suspects: _Suspects) -> np.ndarray:
        """Judges each suspect by the rows since the one before, and adds the block to the tallies."""
        values, others = block.values[:, suspects.rows], block.values.copy() if len(suspects.rows) else block.values
        others[:, suspects.rows] = np.nan
        groups = _tally(others, np.r_[0, suspects.rows])
        self._whole += groups.sum(axis=2, keepdims=True)
        groups[:, :, :1] += self._group
        groups, self._group = groups[:, :, :-1], groups[:, :, -1:]
        if not len(suspects.rows):
            return np.zeros(0, bool)

        match, is_bare, has_label = _Match(values, groups), suspects.gaps > 0, suspects.are(".")
        found: np.ndarray = match.is_beyond_doubt & (has_label | is_bare)
        found |= has_label & match.is_sum & (is_bare | (match.n_sums > 1) & (groups[0].max(axis=0) > 1))
        # A value of the column, such as a total loss, is a sum only now and then.
        doubted = suspects.labels.filter(has_label & ~found & ~is_bare).to_list()
        if len(self._values) < 10_000:
            self._values.update(doubted)
        is_value = suspects.labels.is_in(pl.Series(list(self._values), dtype=pl.String).implode()).to_numpy()
        found &= is_bare | ~is_value | (2 * found.sum() > len(doubted))
        n_above = self._n_rows - len(block.lines) + suspects.rows
        stands_out = ((values**2 > groups[2]).any(axis=0) & (n_above >= MANY_ROWS / 2)) | (suspects.gaps > 1)
        found |= is_bare & ~is_value & suspects.are(_IS_TOTAL) & stands_out
        found |= is_bare & ~is_value & suspects.are(f"(?i)(?:^| )(?:{_MEAN})") & match.is_mean
        found |= suspects.are(_IS_NEVER_A_NAME) & ~suspects.has_words & (len(values) > 1)
        self._whole += _tally(values[:, ~found])
        return found

    def _find_below(self, block: Block, suspects: _Suspects, found: np.ndarray) -> None:
        """Judges the suspects that end the table, and the row above them, by all the rows before."""
        n_rows = len(found)
        places = {row: at for at, row in enumerate(suspects.rows.tolist()) if row >= n_rows - MOST_SUMMARIES_BELOW}
        start = n_rows - 1
        while start and (start in places or (places and start > min(places) and _has_misplaced_word(block, start))):
            start -= 1
        words = {suspects.labels[at] for row, at in places.items() if row >= start}
        is_list = sum(bool(re.match(_IS_ANY, word)) for word in words) > 1
        for row in range(start, n_rows):
            # Most tables end here: their last row does not hold half of any column's sum.
            is_sum = np.abs(2 * block.values[:, row] - self._whole[1, :, 0]) <= ROUNDING * np.abs(self._whole[1, :, 0])
            if found[row] or not (places or is_sum.any()):
                continue
            values = block.values[:, row : row + 1]
            match = _Match(values, self._whole - _tally(block.values[:, row:][:, ~found[row:]]))
            label, gaps = (suspects.labels[places[row]], suspects.gaps[places[row]]) if row in places else ("", 0)
            if not label:
                found[row] = match.is_beyond_doubt[0] and (gaps > 0 or _has_new_text(block, row))
                found[row] |= row > start and found[row - 1] and _has_misplaced_word(block, row)
            elif (suspects.labels.filter(~found[suspects.rows]) == label).sum() > 1:
                found[row] = match.is_beyond_doubt[0] or (gaps > 0 and (match.is_sum[0] or match.is_mean[0]))
            elif re.match(_IS_ANY, label):
                is_telling = gaps > 0 or match.n_means[0] > 1 or self._n_rows > MANY_ROWS
                is_mean = re.match(_IS_MEAN, label) and match.is_mean[0] and is_telling
                found[row] = match.is_sum[0] or is_mean or gaps > 1 or (is_list and (gaps > 0 or found[start:].any()))
            else:
                found[row] = match.is_sum[0] or (gaps > 0 and match.is_mean[0])
            if found[row]:
                self._whole -= _tally(values)


class _Match:
    """How the numbers of some rows compare with the tallies of the rows that each may sum up."""

    def __init__(self, values: np.ndarray, tallies: np.ndarray) -> None:
        counts, sums, squares = tallies
        compared = ~np.isnan(values) & ((values != 0) | (squares > 0))
        # A column's only number equals its sum, and that shows nothing.
        is_sum = compared & (counts > 1) & (np.abs(values - sums) <= ROUNDING * np.abs(sums))
        self.n_sums = (is_sum & (sums != 0) & ~np.isclose(sums**2, squares, atol=0)).sum(axis=0)
        half = compared.sum(axis=0) / 2
        self.is_sum = (self.n_sums > 0) & (is_sum.sum(axis=0) >= half)
        # Numbers that double are each the sum of those before, and then its square is 3 times their squares.
        towers, soars = ((is_sum & (sums**2 > times * squares)).any(axis=0) for times in (3.2, 0.8 * MANY_ROWS))
        many = (is_sum & (counts >= MANY_ROWS)).sum(axis=0)
        self.is_beyond_doubt = self.is_sum & (soars | (self.n_sums > 1) & (towers | (many > 1)))
        means = sums / np.maximum(counts, 1)
        slack = 0.05 * np.sqrt(np.abs(squares / np.maximum(counts, 1) - means**2)) + ROUNDING * np.abs(means)
        self.n_means = (compared & (counts > 1) & (np.abs(values - means) <= slack)).sum(axis=0)
        self.is_mean = (self.n_means > 0) & (self.n_means >= half)


def _tally(values: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
    """For each column, and each run of rows from one of `starts` to the next."""
    is_number = ~np.isnan(values)
    numbers = np.where(is_number, values, 0)
    if starts is None or len(starts) == 1:
        squares = np.einsum("ij,ij->i", numbers, numbers)
        return np.array([is_number.sum(axis=1), numbers.sum(axis=1), squares])[..., None]
    return np.array([np.add.reduceat(part, starts, axis=1, dtype=float) for part in (is_number, numbers, numbers**2)])


def _has_misplaced_word(block: Block, row: int) -> bool:
    """Whether the row has a word in a column of numbers or dates."""
    columns = np.flatnonzero(block.has_digits.sum(axis=1) > USUALLY * block.has_text.sum(axis=1))
    return any(is_word(block.text(column)[row]) for column in columns[:MOST_LABEL_COLUMNS].tolist())


def _has_new_text(block: Block, row: int) -> bool:
    """False if the row's text, such as its class, is all like that of other rows."""
    columns = map(block.text, range(min(len(block.has_text), 100)))
    return not len(block.has_text) or any((column == column[row]).sum() == 1 for column in columns)
