"""Data folders as each format's release left them. Never change one: add a folder for a new format."""

import os
import shutil
import subprocess

import pytest

from tests.integration.helpers import outcome, predict
from tests.integration.server import SVM, serve
from tests.service.test_migrations import FOLDERS

ROWS = b"x,label\n0,low\n1,low\n2,low\n3,low\n7,high\n8,high\n9,high\n10,high\n"
SETTINGS = {"target": "label", "alias": "next", "cv": "2", "min_score": "0.9"}


@pytest.mark.slow
@pytest.mark.back_ends("postgres+s3")
@pytest.mark.parametrize("stored", FOLDERS, ids=lambda path: path.name)
def test_its_model_is_served_and_its_queued_jobs_are_trained(stored, tmp_path, storage):
    folder = shutil.copytree(stored, tmp_path / "data")
    if storage.database_url:
        subprocess.run([SVM, "migrate", folder], env=os.environ | storage.env, check=True)
    with serve(storage.folder_for(folder, "elsewhere"), storage=storage, env={"SVM_TRAINERS": "1"}) as server:
        client = server.client
        from_json, from_file, ready = client.get("/models").json()["items"]

        assert (ready["aliases"], ready["tags"]) == (["live"], {"team": "ads", "run": 3})
        assert client.get("/models", params={"tag": "run:3"}).json()["items"] == [ready]
        assert [move["model_id"] for move in client.get("/aliases/live").json()["history"]] == [ready["id"]]
        answer = predict(client, "live", [[0.5, 2], [9, 0]], include=["decision_values"])
        assert answer["predictions"] == ["a", "b"]
        assert answer["decision_values"] == pytest.approx([-1.5, 7])
        assert "convergence" in client.get("/models/live/plots").text  # Only the side file allows it.

        assert outcome(client, from_json["id"])["b"] == pytest.approx([-2])
        assert outcome(client, from_file["id"])["aliases"] == ["next"]
        assert predict(client, "next", [{"x": 1}, {"x": 9}])["predictions"] == ["low", "high"]
        retry = client.post("/train", headers={"Idempotency-Key": "kept"}, files={"file": ROWS}, data=SETTINGS)
        assert retry.json()["id"] == from_file["id"]
