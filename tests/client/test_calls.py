"""Models, aliases, files, plots, errors and progress."""

import io
import json
import pickle
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import svm_client
from service.http.problems import STATUS
from service.schemas import ModelInfo as ServersModelInfo
from service.schemas import Prediction as ServersPrediction
from svm_client import ModelInfo, Prediction, SvmError
from svm_client.errors import _BY_CODE, _STATUS_OF_FAILURE
from tests.client.conftest import KEY, PREDICT_KEY, connect

CHECKOUT = Path(__file__).parents[2]
ROWS, LABELS = [[0, 0], [1, 0], [3, 0], [4, 1]], ["a", "a", "b", "b"]


def run_python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)


@pytest.fixture
def endless(client):
    """Rows and settings that train for far longer than any test. Their jobs are stopped afterwards."""
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(400, 2)), rng.integers(0, 2, 400)
    yield {"rows": rows, "labels": labels, "solver": "simplified", "C": 1e7, "tol": 1e-12, "tags": {"endless": True}}
    for info in client.models(tag="endless"):
        client.delete(info)


def test_it_works_with_nothing_but_httpx(server):
    script = f"""
import sys
sys.modules.update(dict.fromkeys("svm_core service pydantic numpy scipy pandas polars pyarrow tqdm rich".split()))
from svm_client import Client
with Client({server.url!r}, {KEY!r}, trust_env=False) as client:
    print(client.predict_table(client.train({ROWS}, labels={LABELS}), {ROWS})["prediction"])
"""
    done = run_python(script)
    assert (done.stdout, done.stderr) == (f"{LABELS}\n", "")


def test_a_model_is_typed_and_is_also_the_servers_json(server, model):
    assert model.model_dump() == server.client.get(f"/models/{model.id}").json() == json.loads(json.dumps(model))
    assert isinstance(model.created_at, datetime)
    assert (model.fit.converged, model.metrics.train.accuracy, model.metrics.validation) == (True, 1, None)
    assert model.top_features[0][0].column in ("weight", "width")
    assert pickle.loads(pickle.dumps(model)).id == model.id
    assert ModelInfo(model | {"newer": [1]}).newer == [1]
    assert not hasattr(model, "misspelt")
    assert ServersModelInfo.model_fields.keys() <= ModelInfo.__annotations__.keys()
    assert ServersPrediction.model_fields.keys() <= Prediction.__annotations__.keys()


def test_lists_follow_their_pages(client, monkeypatch):
    monkeypatch.setattr("svm_client.client.PAGE_ITEMS", 2)
    tags = {"paged": True, "team": "a&b"}
    ids = [client.train(ROWS, labels=LABELS, tags=tags, alias=f"paged-{n}").id for n in range(3)][::-1]
    assert [info.id for info in client.models(tag=tags, status="ready")] == ids
    assert [info.id for info in client.models(tag="paged", limit=1)] == ids[:1]
    assert [each.model_id for each in client.aliases() if each.alias.startswith("paged")] == ids[::-1]
    assert len(client.support_vectors(ids[0])) == client.model(ids[0]).n_support > 2


def test_an_alias_is_moved_and_deleted_and_then_its_model(client, model):
    info = client.train(ROWS, labels=LABELS, alias="moving", C=float("inf"), class_weight={np.str_("a"): np.int8(2)})
    with pytest.raises(svm_client.ModelInUse):
        client.delete(info)
    assert [move.model_id for move in client.set_alias("moving", model).history] == [model.id, info.id]
    assert client.answer("moving", [[100, 5]]).model_id == client.alias("moving").model_id == model.id
    client.delete_alias("moving")
    client.delete(info.id)
    with pytest.raises(svm_client.AliasNotFound):
        client.alias("moving")
    for call in client.predict, client.predict_table, client.evaluate:
        with pytest.raises(svm_client.ModelNotFound):
            call(info, ROWS)


@pytest.mark.parametrize("format", ["native", "libsvm"])
def test_a_model_is_downloaded_and_imported(client, fruit, tmp_path, format):
    rows, labels = fruit[["weight", "width"]].to_numpy(), (fruit.weight > 150).astype(int).tolist()
    info = client.train(rows, labels=labels, kernel="rbf", scale="standard")
    path = client.export(info, format, tmp_path)
    assert len(list(tmp_path.iterdir())) == 1 + (format == "libsvm")
    imported = client.import_model(path, alias=f"as-{format}", tags={"n": 1})
    assert (imported.tags, client.predict(f"as-{format}", rows)) == ({"n": 1}, labels)


def test_a_refused_export_leaves_the_file_that_was_there(client, model, tmp_path):
    (path := tmp_path / "model").write_text("older")
    with pytest.raises(svm_client.CannotExport, match="number_classes"):
        client.download(model, path, format="libsvm")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["older"]


@pytest.mark.slow
def test_a_plot_is_shown_and_saved(client, model, tmp_path):
    assert "confusion" in client.plots(model)
    assert "<svg" in client.plot(model, "boundary", x="width", theme="dark")._repr_svg_()
    plot = client.plot(model, "confusion", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes() == plot._repr_png_()
    assert plot.content.startswith(b"\x89PNG")


def test_an_error_keeps_its_code_its_status_and_its_remedy(server, client, fruit):
    with pytest.raises(svm_client.InvalidSetting, match="Did you mean 'kernel'") as refused:
        client.train(fruit, "fruit", kernal="rbf")
    copy = pickle.loads(pickle.dumps(refused.value))
    assert (copy.code, copy.status, copy.detail) == ("invalid_setting", 422, str(refused.value))
    for key, code, status in (None, "key_required", 401), (PREDICT_KEY, "key_not_allowed", 403):
        with connect(server.url, key) as stranger, pytest.raises(svm_client.AccessDenied) as denied:
            stranger.train(io.BytesIO(b"1,2\n" * 5_000_000))
        assert (denied.value.code, denied.value.status) == (code, status)
    for name in "", "..", "a/file", "a?wait=9":
        with pytest.raises(svm_client.InvalidSetting, match="cannot be a name"):
            client.delete(name)


def test_the_statuses_that_the_client_supplies_are_the_servers():
    supplied = _STATUS_OF_FAILURE | {code: kind.status for code, kind in _BY_CODE.items()}
    assert supplied == {code: STATUS.get(code, 422) for code in supplied}


def test_a_training_that_fails_raises_its_error_and_names_its_model(client):
    with pytest.raises(svm_client.NotSeparable) as failed:
        client.train([[0], [1], [2]], labels=[0, 1, 0], kernel="linear", C="inf")
    assert (failed.value.status, client.model(failed.value.model_id).status) == (422, "failed")
    with pytest.raises(SvmError, match=re.escape(failed.value.detail)):
        client.wait(failed.value.model_id)


@pytest.mark.slow  # The server must replace the trainer that it stops.
def test_a_wait_that_ends_early_keeps_the_models_id(client, endless):
    def press_ctrl_c(progress):
        if progress.stage == "training":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interrupted:
        client.train(**endless, progress=press_ctrl_c)
    model_id = interrupted.value.model_id
    assert model_id in str(interrupted.value)
    with pytest.raises(TimeoutError) as late:
        client.wait(model_id, timeout=0.05)
    assert (late.value.model_id, client.model(model_id).status) == (model_id, "training")
    assert {client.train(**endless, wait=wait).status for wait in (False, 0.05)} <= {"queued", "training"}


def test_progress_goes_to_a_callback(client, fruit, capsys):
    told = []
    info = client.train(fruit, "fruit", progress=told.append)
    assert (told[0], told[-1]) == (("uploading", 1, None), ("ready", 1, info.id))
    assert capsys.readouterr() == ("", "")


def test_a_bar_is_drawn_in_a_terminal_and_in_a_notebook_and_nowhere_else(client, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})
    notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
    for name, kind, progress, is_drawn in [
        ("stderr", terminal, None, True),
        ("stdout", notebook, None, True),
        ("stderr", io.StringIO, None, False),
        ("stderr", terminal, False, False),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(sys, name, stream := kind())
            info = client.train(ROWS, labels=LABELS, progress=progress)
        assert stream.getvalue().endswith(f"#] 100% {info.id}\n") if is_drawn else not stream.getvalue()


def test_the_manuals_examples_work(server, tmp_path):
    script = "".join(re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/client.md").read_text(), re.DOTALL))
    script = script.replace('"http://localhost:8000", key=None', f"{server.url!r}, key={KEY!r}, trust_env=False")
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    # As for a pandas user who has no pyarrow.
    done = run_python(f"import sys; sys.modules['pyarrow'] = None\n{script}", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", script)
