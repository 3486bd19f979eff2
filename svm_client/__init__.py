"""A client for the SVM service. It needs only httpx; see docs/client.md.

client       the calls
  requests     rows and settings as a request's body
    uploads      paths, open files, frames and arrays as files to stream
    frames       pandas, Polars and Arrow behind one interface
    cells        Python's values as JSON's
  tables       an answer as a frame
  downloads    files that arrive whole or not at all
  connection   timeouts and retries
results, errors, progress
"""

from svm_client.client import Client
from svm_client.errors import (
    AccessDenied,
    AliasNotFound,
    CannotExport,
    Conflict,
    ConnectionFailed,
    Interrupted,
    InvalidData,
    InvalidModelFile,
    InvalidRequest,
    InvalidSetting,
    ModelInUse,
    ModelNotFound,
    ModelNotReady,
    NotConverged,
    NotFound,
    NotSeparable,
    ServerBusy,
    ServerError,
    SvmError,
    SvmWarning,
    TimedOut,
    TimeLimitReached,
    TooLarge,
)
from svm_client.progress import Progress
from svm_client.results import Alias, Metrics, ModelInfo, Plot, Prediction

__all__ = [
    "AccessDenied",
    "Alias",
    "AliasNotFound",
    "CannotExport",
    "Client",
    "Conflict",
    "ConnectionFailed",
    "Interrupted",
    "InvalidData",
    "InvalidModelFile",
    "InvalidRequest",
    "InvalidSetting",
    "Metrics",
    "ModelInUse",
    "ModelInfo",
    "ModelNotFound",
    "ModelNotReady",
    "NotConverged",
    "NotFound",
    "NotSeparable",
    "Plot",
    "Prediction",
    "Progress",
    "ServerBusy",
    "ServerError",
    "SvmError",
    "SvmWarning",
    "TimeLimitReached",
    "TimedOut",
    "TooLarge",
]
