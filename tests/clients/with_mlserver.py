"""Run by `test_clients`, which sends the cases on standard input."""

import json
import sys

import httpx
import numpy as np
import pandas as pd
from mlserver.codecs import NumpyCodec, NumpyRequestCodec, PandasCodec
from mlserver.codecs.string import StringRequestCodec
from mlserver.types import InferenceResponse, MetadataModelResponse, MetadataServerResponse

cases = json.load(sys.stdin)
client = httpx.Client(base_url=cases["url"], headers=cases["headers"])
matrix, texts, columns, objects = (cases[name] for name in ("matrix", "texts", "columns", "objects"))


def ask(case, request):
    response = client.post(f"/v2/models/{case['model']}/infer", content=request.model_dump_json())
    assert response.status_code == 200, response.text
    return InferenceResponse(**response.json())


assert MetadataServerResponse(**client.get("/v2").json()).name == "svm-service"
metadata = MetadataModelResponse(**client.get(f"/v2/models/{columns['model']}").json())
assert [tensor.name for tensor in metadata.inputs] == ["weight", "width", "peel"]

for use_bytes in True, False:
    # An extra column, another order and an empty cell.
    response = ask(columns, PandasCodec.encode_request(pd.DataFrame(columns["rows"]), use_bytes))
    frame, answer = PandasCodec.decode_response(response), columns["answer"]
    assert frame["predictions"].tolist() == answer["predictions"]
    for score in "decision_values", "probabilities":
        assert frame[[f"{score}_{label}" for label in answer["classes"]]].to_numpy().tolist() == answer[score]
    assert json.loads(response.parameters.warnings) == answer["warnings"]

    # A column of mixed types, whose cells travel as JSON text.
    request = PandasCodec.encode_request(pd.DataFrame(objects["rows"]), use_bytes)
    assert request.inputs[0].parameters.content_type == "pd_json"
    assert PandasCodec.decode_response(ask(objects, request))["predictions"].tolist() == ["a", "b", "c", "d"]

    response = ask(texts, StringRequestCodec.encode_request(texts["rows"], use_bytes=use_bytes))
    assert NumpyCodec.decode_output(response.outputs[0]).tolist() == texts["answer"]["predictions"]

response = ask(matrix, NumpyRequestCodec.encode_request(np.array(matrix["rows"])))
found = {output.name: NumpyCodec.decode_output(output).tolist() for output in response.outputs}
assert found == {name: matrix["answer"][name] for name in ("predictions", "decision_values", "probabilities")}
print("agreed")
