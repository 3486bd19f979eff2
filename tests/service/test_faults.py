"""A failure, and a kill, at every step of writing and deleting a model."""

import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from service.jobs import recovery
from service.settings import Settings
from service.storage.catalogue.records import JobRequest
from service.storage.files.local import load_upload
from service.storage.store import Store
from tests.service.faulty_run import content_of


def check_after_a_restart(folder):
    """Returns the status of each model, by its tag."""
    with closing(Store(Settings(data_dir=folder))) as store:
        store.sweep()
        recovery.recover_from_dead_servers(store)
        models = {tag: model for model in store.catalogue.page(None, (), None, 10).items for tag in model.tags}
        needed = set()
        for tag, model in models.items():
            if model.status == "ready":
                file, side_file = store.paths(model.id)
                assert file.read_bytes() == content_of(tag)
                assert tag == "imported" or side_file.read_bytes() == b"for plots"
                needed |= {file, side_file} - {None}
            else:
                assert model.status == "queued"
                upload = store.files.path(store.catalogue.locate(model.id).upload)
                sent = load_upload(upload)
                assert (sent if tag == "doomed" else sent.file.path.read_bytes()) == b"rows"
                needed.add(upload)
        assert {*folder.glob("models/*"), *folder.glob("uploads/*")} == needed

        statuses = {tag: model.status for tag, model in models.items()}
        newest = next(tag for tag in ("imported", "trained", "old") if statuses.get(tag) == "ready")
        assert store.aliases.get("live").model_id == store.catalogue.get("live").id == models[newest].id
    for line in (folder / "done").read_text().splitlines():
        state, tag = line.split()
        assert statuses.get(tag) in {"queued": ("queued", "ready"), "ready": ("ready",), "deleted": (None,)}[state]
    return statuses


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["fail", "kill"])
def test_a_fault_at_any_step_loses_nothing_and_leaves_nothing(tmp_path, fault):
    with closing(Store(Settings(data_dir=tmp_path / "start"))) as store:
        store.enqueue(b"rows", JobRequest(tags={"old": ""}))
        store.finish(store.catalogue.claim(store.membership.own_id), content_of("old"), {}, b"for plots", "live")

    command = [sys.executable, "-m", "tests.service.faulty_run", tmp_path, fault]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)

    states, folders = set(), list(tmp_path.glob("[0-9]*"))
    for folder in folders:
        states.add(frozenset(check_after_a_restart(folder).items()))
        shutil.rmtree(folder)
    assert len(folders) > 150
    assert len(states) == 6  # The faults fell between every two commits that can be told apart.
