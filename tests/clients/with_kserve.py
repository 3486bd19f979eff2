"""Run by `test_clients`, which sends the cases on standard input."""

import asyncio
import json
import sys
from itertools import product

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput
from kserve.utils.numpy_codec import to_np_dtype
from numpy.testing import assert_raises_regex

cases = json.load(sys.stdin)
url, headers = cases["url"], cases["headers"]
matrix, texts, columns = cases["matrix"], cases["texts"], cases["columns"]


def tensor(name, cells, datatype, binary):
    array = np.array(cells, to_np_dtype(datatype))
    made = InferInput(name, list(array.shape), datatype)
    made.set_data_from_numpy(array, binary)
    return made


async def ask(client, case, inputs, **options):
    request = InferRequest(case["model"], inputs, request_id="7", **options)
    response = await client.infer(url, request, case["model"], dict(headers))  # It adds to the headers that it gets.
    assert (response.model_name, response.id) == (case["model"], "7")
    return {output.name: output.as_numpy().tolist() for output in response.outputs}


async def main():
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(url, headers) is True
        assert await client.is_server_ready(url, headers) is True
        assert await client.is_model_ready(url, matrix["model"], headers)
        assert not await client.is_model_ready(url, "nobody", headers)
        assert not await client.is_model_ready(url, cases["unready"], headers)

        kinds = {"weight": "INT64", "peel": "BYTES", "width": "FP64"}
        for binary, binary_outputs in product((True, False), repeat=2):
            named = [tensor(name, [row[name] for row in columns["rows"]], kinds[name], binary) for name in kinds]
            for case, inputs in (
                (matrix, [tensor("input-0", matrix["rows"], "FP32", binary)]),
                (texts, [tensor("input-0", texts["rows"], "BYTES", binary)]),
                (columns, named),
            ):
                found = await ask(client, case, inputs, parameters={"binary_data_output": binary_outputs})
                assert next(iter(found)) == "predictions"
                assert found == {name: case["answer"][name] for name in found}, found

        nested = [InferInput("features", [5, 4], "FP64", matrix["rows"])]
        found = await ask(client, matrix, nested, request_outputs=[RequestedOutput("probabilities")])
        assert found == {"probabilities": matrix["answer"]["probabilities"]}

        with assert_raises_regex(httpx.HTTPStatusError, "needs the column 'width'.*400 Bad Request"):
            await ask(client, columns, named[:2])


asyncio.run(main())
print("agreed")
