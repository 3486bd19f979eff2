"""What can go wrong.

SvmError
  ConnectionFailed    no answer came
    TimedOut
  InvalidRequest      400, 422
    InvalidData, InvalidSetting, InvalidModelFile, CannotExport, NotSeparable, NotConverged, TimeLimitReached
  AccessDenied        401, 403
  NotFound            404
    ModelNotFound, AliasNotFound
  Conflict            409
    ModelNotReady, ModelInUse
  TooLarge            413
  ServerBusy          429, 503
  ServerError         any other 5xx
"""


class SvmError(Exception):
    """`code` is stable. `detail`, which is also the message, gives the cause, the place and the remedy."""

    code = "error"
    status: int | None = None
    model_id: str | None = None  # Of the training that was being waited for.
    idempotency_key: str | None = None  # Of a training that the server may or may not have taken.

    @property
    def detail(self) -> str:
        return str(self)


class ConnectionFailed(SvmError, ConnectionError):
    code = "connection_failed"


class TimedOut(ConnectionFailed, TimeoutError):
    code = "timed_out"


class InvalidRequest(SvmError, ValueError):
    status = 422


class InvalidData(InvalidRequest):
    code = "invalid_data"


class InvalidSetting(InvalidRequest):
    code = "invalid_setting"


class InvalidModelFile(InvalidRequest):
    code = "invalid_model_file"


class CannotExport(InvalidRequest):
    code = "cannot_export"


class NotSeparable(InvalidRequest):
    code = "not_separable"


class NotConverged(InvalidRequest):
    code = "not_converged"


class TimeLimitReached(InvalidRequest):
    code = "time_limit_reached"


class AccessDenied(SvmError):
    pass


class NotFound(SvmError):
    status = 404


class ModelNotFound(NotFound):
    code = "model_not_found"


class AliasNotFound(NotFound):
    code = "alias_not_found"


class Conflict(SvmError):
    status = 409


class ModelNotReady(Conflict):
    code = "model_not_ready"


class ModelInUse(Conflict):
    code = "model_in_use"


class TooLarge(SvmError):
    pass


class ServerBusy(SvmError):
    pass


class ServerError(SvmError):
    pass


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a wait, and the training goes on. It is no `SvmError`, so that no handler of errors swallows it."""

    model_id: str


class SvmWarning(UserWarning):
    """The server answered, but doubts some of the rows."""

    code: str
    column: str | None
    count: int | None


_BY_CODE = {kind.code: kind for family in (InvalidRequest, NotFound, Conflict) for kind in family.__subclasses__()}
_BY_STATUS: dict[int, type[SvmError]] = {
    400: InvalidRequest,
    401: AccessDenied,
    403: AccessDenied,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    422: InvalidRequest,
    429: ServerBusy,
    503: ServerBusy,
}
# A failed model's `error` has no status. These are the ones that `/train` gives, where it is not 422.
_STATUS_OF_FAILURE = {
    "memory_limit_reached": 413,
    "internal_error": 500,
    "cluster_unavailable": 503,
    "out_of_memory": 503,
    "process_died": 503,
    "storage_failed": 503,
}


def error_for(code: str, detail: str, status: int | None = None) -> SvmError:
    """By its code; or, for one that this client does not know, by its status."""
    status = status or _STATUS_OF_FAILURE.get(code, 422)
    error = (_BY_CODE.get(code) or _BY_STATUS.get(status, ServerError if status >= 500 else SvmError))(detail)
    error.code, error.status = code, status
    return error
