"""Raw messages become words, and words a filter."""

import base64

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svm_core.dataset import make_dataset
from svm_core.features import fit_features, text
from svm_core.features.words import words_of
from svm_core.formats import native
from svm_core.params import Params
from tests.svm_core.helpers import decide, fit, predict, table

SPAM = ["Win a free prize now", "free cash, call 08001234567", "Claim your FREE prize", "win cash today"]
HAM = ["see you at lunch", "the meeting moved to noon", "lunch at noon?", "notes from the meeting"]
LABELS = ["spam"] * 4 + ["ham"] * 4


@pytest.fixture(scope="module")
def model():
    return fit(SPAM + HAM, LABELS, kernel="auto")


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("Ｗin £1500, 5 TIMES!", "win £ 0000 , 5 times !"),
        ("Ann <ann@example.org> at https://example.org/a?b=1", "ann < _address_ > at _link_"),
        ("<style>p {}</style><p>Tom &amp; <a href='x'>Jo</a><!-- no --></p>", "tom & _link_ jo"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
        ("很好吃ok", "很 好 吃 ok"),
        ("नमस्ते café", "नमस्ते café"),
    ],
)
def test_words(raw, words):
    assert words_of(raw) == words.split()


def test_an_email_is_decoded():
    body = base64.b64encode("<b>Günstig</b> kaufen".encode("latin-1")).decode()
    words = words_of(
        "Received: by relay\r\nSubject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\nContent-Transfer-Encoding: base64\r\n"
        f"Content-Type: text/html; charset=latin-1\r\n\r\n{body}"
    )
    assert {"grüsse", "_html_", "günstig", "kaufen"} <= set(words)
    assert "b" not in words


MAIL_PIECES = [
    *(
        "\n",
        "\n\n",
        "--b\n",
        "--b--\n",
        "<a ",
        "<!--",
        "&#99999999999;",
        "=?x?b?!?=",
        "=?utf-7?q?+2AA-?=",
        "é猫\0",
    ),
    *("Content-Type: multipart/mixed; boundary=b\n", "Content-Type: message/rfc822\n"),
    *("Content-Type: text/plain; charset=hex\n", "Content-Transfer-Encoding: base64\n"),
]


@given(st.lists(st.sampled_from(MAIL_PIECES) | st.text(max_size=5), max_size=12))
def test_any_broken_email_is_read(model, pieces):
    mail = "From: a\nSubject: " + "".join(pieces) + "\n"
    assert " ".join(words_of(mail)).encode()
    assert np.isfinite(decide(model, [mail])).all()


def test_a_filter_reads_new_and_misspelt_messages(model):
    assert (model.summary.params["kernel"], model.summary.columns[0].type) == ("linear", "text")
    assert predict(model, ["a FREE gift", "meetings and lunches", "winn prizes"]) == ["spam", "ham", "spam"]
    assert max(model.summary.top_features[0], key=lambda top: top.weight).feature == "free"


def test_a_filter_reads_chinese():
    model = fit(
        ["味道很好吃", "好吃又便宜", "送餐很快好吃", "太难吃了吧", "难吃而且很慢", "又贵又难吃"],
        [1, 1, 1, 0, 0, 0],
    )
    assert predict(model, ["真好吃", "有点难吃"]) == [1, 0]


def test_unknown_and_empty_texts_are_predicted_with_a_warning(model):
    answer = model.predict(table(["zzz qqq?", None, "free lunch", "猫"]))
    assert len(answer["predictions"]) == 4
    assert {warning["code"]: warning["count"] for warning in answer["warnings"]} == {
        "no_known_word": 2,
        "empty_cells": 1,
    }


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_reloaded_filter_is_identical(kernel):
    rows = [{"text": message, "size": len(message) / 3} for message in SPAM + HAM]
    model = fit(rows, LABELS, kernel=kernel, scale="auto")
    np.testing.assert_array_equal(decide(native.loads(native.dumps(model)), rows), decide(model, rows))


def test_the_file_keeps_no_word_of_a_single_other_row():
    rows = [{"text": "a note", "x": -1}, {"text": "a note", "x": 1}, {"text": "a secret note", "x": 9}]
    data = native.dumps(fit(rows, [0, 1, 1], kernel="linear"))
    assert b"note" in data
    assert b"ecr" not in data


def test_a_weight_acts_as_copies():
    weighted = fit(SPAM + HAM, LABELS, [3, 0, 1, 1, 1, 1, 1, 1], kernel="linear", tol=1e-9)
    copied = fit([SPAM[0]] * 3 + SPAM[2:] + HAM, ["spam", *LABELS], kernel="linear", tol=1e-9)
    assert decide(weighted, SPAM + HAM) == pytest.approx(decide(copied, SPAM + HAM), abs=1e-7)


def test_folds_read_each_row_once_and_learn_only_their_own_words(monkeypatch):
    read, params = [], Params(kernel="linear")
    monkeypatch.setattr(text, "words_of", lambda raw: read.append(raw) or words_of(raw))
    data = make_dataset(table(SPAM + HAM), LABELS, None, params)
    for rows in np.array([[0, 1, 4, 5], [2, 3, 6, 7]]):
        features = fit_features(data.take(rows), params).features
        assert ("claim" in features.encoders[0].terms) == (2 in rows)
        assert (features.apply(data.take(7 - rows).table)).shape[0] == 4
    assert read == SPAM + HAM
