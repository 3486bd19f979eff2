"""Reads and runs the README's examples."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
README = (CHECKOUT / "README.md").read_text(encoding="utf-8")


def block(language, containing):
    (found,) = (code for code in re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL) if containing in code)
    return found


def assert_curl_calls_answer_as_shown(server):
    script = block("sh", "curl").replace("http://127.0.0.1:8000", server.url)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    output = subprocess.check_output(["sh", "-ec", script], cwd=CHECKOUT, env=environment, timeout=60)
    (model,) = server.client.get("/models").json()["items"]
    assert json.loads(output) == json.loads(block("json", "predictions")) | {"model_id": model["id"]}
