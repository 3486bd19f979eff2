"""The protocol's requests and responses. Clients add fields and parameters of their own, which are ignored."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, StrictBool, StrictInt

from svm_core.params import Label
from svm_core.workflows.options import Threshold

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "BF16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Size = Annotated[StrictInt, Field(ge=0, le=2**53)]

INFER_EXAMPLE: dict[str, Any] = {
    "inputs": [{"name": "features", "datatype": "FP64", "shape": [1, 2], "data": [0.5, 2.0]}]
}


class InputParameters(BaseModel):
    binary_data_size: StrictInt | None = Field(None, ge=0, description="Its bytes after the JSON, in place of `data`.")
    content_type: str | None = Field(None, description="With `pd_json`, each BYTES cell is JSON text.")


class InputTensor(BaseModel):
    name: str = Field(description="A column's name. A matrix may have any.")
    datatype: Datatype
    shape: list[Size] = Field(min_length=1, max_length=8, description="Rows first; the rest is flattened to columns.")
    parameters: InputParameters | None = None
    # Only described here: `tensors` checks it, faster, and names the cell at fault.
    data: SkipValidation[list[Label | list[Any] | None] | None] = Field(
        None, description="Row by row, flat or nested. null is an empty cell."
    )

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None


class OutputParameters(BaseModel):
    binary_data: StrictBool | None = Field(None, description="Return this output as bytes after the JSON.")
    classification: None = Field(None, description="Not supported.")
    shared_memory_region: None = Field(None, description="Not supported.")


class RequestedOutput(BaseModel):
    name: str = Field(description="`predictions`, `decision_values` or `probabilities`.")
    parameters: OutputParameters | None = None


class RequestParameters(BaseModel):
    binary_data_output: StrictBool | None = Field(None, description="Return the outputs as bytes after the JSON.")
    content_type: str | None = Field(None, description="With `pd`, every input and output is one named column.")
    threshold: Threshold = None
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark of numbers that are sent as text.")
    date_format: str | None = Field(None, max_length=100, description="How dates are written, such as `%d/%m/%Y`.")


class InferenceRequest(BaseModel):
    """Rows to predict: one matrix, one tensor of texts, or one input for each named column."""

    model_config = ConfigDict(json_schema_extra={"examples": [INFER_EXAMPLE]})

    id: str | None = Field(None, max_length=1000, description="Echoed in the response.")
    parameters: RequestParameters | None = None
    inputs: list[InputTensor] = Field(min_length=1, fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(fail_fast=True)] | None = Field(
        None, description="By default, all that the model has."
    )


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int] = Field(description="In a model's metadata, -1 stands for any number of rows.")


class OutputTensor(TensorMetadata):
    parameters: dict[str, int] | None = Field(None, description="`binary_data_size`, if its bytes follow the JSON.")
    data: list[Label] | None = Field(None, description="Flat, row by row.")


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str = Field(description="The id of the model that answered.")
    id: str | None = None
    parameters: dict[str, str] = Field(description="`classes` and `warnings` as `/predict` gives them, in JSON text.")
    outputs: list[OutputTensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str] = Field(description="The id that the name stands for.")
    platform: str = Field(default="svm-service_svm", description="`<project>_<format>`.")
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReadiness(BaseModel):
    name: str
    ready: bool = True


class ServerMetadata(BaseModel):
    name: str = "svm-service"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class ServerLiveness(BaseModel):
    live: bool = True


class ServerReadiness(ServerLiveness):
    """The protocol shows `live` here, and KServe's client reads `ready`."""

    ready: bool = True


class InferenceError(BaseModel):
    error: str = Field(description="The cause, the place and the remedy.")
