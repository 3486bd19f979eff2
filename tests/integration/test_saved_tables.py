"""A table with rows that are not data gives the clean table's model and predictions."""

import random

import pytest

from tests.integration.helpers import ask, train_file

RANDOM = random.Random(0)
POINTS = [(round(RANDOM.gauss(0, 1), 2), round(RANDOM.gauss(0, 1), 2)) for _ in range(160)]
HEADER = "width,depth,result"
LINES = [f"{width},{depth},{'pass' if width > depth else 'fail'}" for width, depth in POINTS]
# The file's lines, and the warning that it earns.
FORMS = {
    "second header": ([HEADER, "How wide is it?,How deep is it?,Response", *LINES], "skipped_rows"),
    "joined": ([HEADER, *LINES[:80], HEADER, *LINES[80:]], "skipped_rows"),
    "total": ([HEADER, *LINES, f"Total,{sum(depth for _, depth in POINTS):.2f},", "Source: us"], "skipped_rows"),
    "wide note": (["Widths and depths, measured in May, by the lab", HEADER, *LINES], "skipped_titles"),
    "row names": ([HEADER, *(f'"{n}",{line}' for n, line in enumerate(LINES, 1))], "row_names"),
}


def as_file(lines):
    return "\n".join(lines).encode()


@pytest.fixture(scope="module")
def clean(server):
    return train_file(server.client, as_file([HEADER, *LINES]), target="result")


@pytest.mark.parametrize("form", FORMS)
def test_trains_and_predicts_as_the_clean_file_does(client, clean, form):
    lines, code = FORMS[form]
    model = train_file(client, as_file(lines), target="result")
    assert (model["classes"], model["b"]) == (["fail", "pass"], pytest.approx(clean["b"]))
    assert code in [warning["code"] for warning in model["warnings"]]

    expected = ask(client, clean, as_file([HEADER, *LINES]))
    answer = ask(client, model, as_file(lines))
    assert answer["predictions"] == expected["predictions"]
    assert len(answer["predictions"]) == 160
