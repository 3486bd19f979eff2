"""Public data sets, as they are published."""

import pytest

from svm_core.data.readers import Hints, read_file
from svm_core.params import FileOptions

# Rows, columns and the first name.
FILES = {
    "tables/Raisin_Dataset.xlsx": (900, 8, "Area"),
    "tables/adult.data.gz": (32561, 15, None),
    "tables/adult.test.gz": (16281, 15, None),
    "tables/bank-additional.csv": (4119, 21, "age"),
    "tables/breast-cancer-wisconsin.data": (699, 11, None),
    "tables/penguins.csv": (344, 8, "species"),
    "tables/penguins_raw.csv": (344, 17, "studyName"),
    "tables/titanic_train.csv": (891, 12, "PassengerId"),
    "tables/winequality-red.csv": (1599, 12, "fixed acidity"),
    "text/SMSSpamCollection": (5574, 2, None),
    "text/promoters.csv": (106, 2, "sequence"),
    "text/spamassassin.jsonl.gz": (1500, 2, "label"),
    "text/splice.csv": (3190, 2, "sequence"),
    "text/waimai_10k.csv": (11987, 2, "label"),
    "tutorial/ex6data2.csv": (863, 3, "x1"),
    "tutorial/heart_scale": (270, 13, None),
    "tutorial/platt48.txt": (48, 3, None),
    "tutorial/spam.npz": (4000, 1899, None),
    "tutorial/svmguide1": (3089, 4, None),
    "tutorial/testSet.txt": (100, 3, None),
    "sparse/reuters.tst.bz2": (3299, 8315, None),
}


@pytest.mark.parametrize("name", FILES)
def test_reads_as_it_is(shared_data, name):
    table = read_file(shared_data / name, FileOptions(), Hints()).table
    assert (table.n_rows, table.n_columns, table.names and table.names[0]) == FILES[name]
