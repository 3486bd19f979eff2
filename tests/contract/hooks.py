"""Loaded by schemathesis. What it makes up names no model and holds no usable rows, so most cases get real ones."""

import json
import os
import random

import schemathesis

from svm_core.plots.kinds import KINDS
from tests.contract.samples import LIBSVM_MODEL, N_SPARES, SAMPLES

SCENE = {"features": [[0.1, 0.2], [0.8, 0.7]], "labels": ["A", "B"]}
SHARE_LEFT_ALONE = 0.2
IDS = json.loads(os.environ["MODEL_IDS"])


@schemathesis.hook
def before_call(context, case, kwargs):
    chance = random.Random(repr((case.operation.label, case.path_parameters, case.query, case.body)))
    if chance.random() < SHARE_LEFT_ALONE:
        return
    alias = chance.choice([*SAMPLES, *["textbook"] * 5 * case.path.endswith("/trace")])
    name_a_model(case, alias, chance)
    if "requestBody" in case.operation.definition.raw:
        give_rows(case, alias, chance)
    elif case.query:
        case.query = few_of(case.query, chance)


def few_of(settings, chance):
    """Among many made-up settings one is always refused, which would hide what the others do."""
    return dict(chance.sample(list(settings.items()), min(len(settings), chance.choice((0, 1, 1, 2, 3)))))


def name_a_model(case, alias, chance):
    spare = chance.randrange(N_SPARES)
    real = {"id": alias, "alias": alias, "name": chance.choice(list(KINDS)) if "plots" in case.path else alias}
    if case.method in ("PUT", "DELETE"):
        real |= {"id": IDS[f"unnamed-{spare}"], "alias": f"spare-{spare}"}
    real["version"] = IDS[alias]
    case.path_parameters = {name: real[name] for name in case.path_parameters or ()}


def give_rows(case, alias, chance):
    sample, route = SAMPLES[alias], case.path.rpartition("/")[2]
    made_up = few_of(case.body, chance) if isinstance(case.body, dict) else {}
    query, case.query = few_of(case.query or {}, chance), {}
    if route == "infer":
        case.media_type, case.body = "application/json", {"inputs": sample.tensors} | made_up
        if chance.random() < 0.7:
            case.headers = {}
    elif case.media_type == "application/json":
        documents = {
            "train": sample.rows | sample.settings,
            "predict": {"model_id": alias, "features": sample.records},
            "evaluate": sample.rows,
            "playground": SCENE,
            "{alias}": {"model_id": alias},
        }
        case.body = documents.get(route, {}) | made_up
    else:
        file = LIBSVM_MODEL if route == "models" else sample.file
        target = {"target": "y"} if sample.labels else {}
        task = {"task": sample.settings.get("task", "classification")}
        settings = {"train": target | task, "predict": {"model_id": alias}, "evaluate": target}.get(route, {})
        if case.media_type == "multipart/form-data":
            case.body = settings | made_up | {"file": file}
        else:
            case.body, case.query = file, settings | query
