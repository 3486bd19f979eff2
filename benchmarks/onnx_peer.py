"""The serving peer, FastAPI in front of onnxruntime: `python -m benchmarks.onnx_peer MODEL.onnx`."""

import socket
import sys

import numpy as np
import onnxruntime
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Question(BaseModel):
    model_id: str
    features: list[list[float]]


class Answer(BaseModel):
    predictions: list[int]


def main(model_path: str) -> None:
    onnxruntime.disable_telemetry_events()
    one_core = onnxruntime.SessionOptions()
    one_core.intra_op_num_threads = 1
    session, app = onnxruntime.InferenceSession(model_path, one_core), FastAPI()

    @app.post("/predict")
    async def predict(question: Question) -> Answer:  # On the event loop, which beats a thread on one core.
        (labels,) = session.run(["label"], {"X": np.array(question.features, np.float32)})
        return Answer(predictions=labels.tolist())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"Ready at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
