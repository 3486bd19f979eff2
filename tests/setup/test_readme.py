import re

from tests.integration.server import serve
from tests.setup.readme import CHECKOUT, README, assert_curl_calls_answer_as_shown, block


def test_curl_calls_train_and_predict(tmp_path):
    with serve(tmp_path) as server:
        assert_curl_calls_answer_as_shown(server)


def test_library_example_prints_what_its_comment_says(capsys, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    code = block("python", "import svm_core")
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_links_lead_to_files_and_to_every_page_of_the_docs():
    linked = {CHECKOUT / target for target in re.findall(r"\]\((?!http)([^)#]+)", README)}
    assert [path for path in linked if not path.exists()] == []
    assert set(CHECKOUT.glob("docs/*.md")) <= linked
