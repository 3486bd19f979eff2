"""The service's own failures, beside those of `svm_core.errors`. One without an HTTP `status` has 422."""

from typing import Self

from svm_core.errors import SvmError


def _error(code: str, status: int) -> type[SvmError]:
    """A class that is no more than its code and status. It is named for the code, which is how pickle finds it here."""
    name = code.title().replace("_", "")
    return type(name, (SvmError,), {"code": code, "status": status, "__module__": __name__})


# The request cannot be read, or costs too much.
InvalidJson = _error("invalid_json", 400)
InvalidForm = _error("invalid_form", 400)
NotAcceptable = _error("not_acceptable", 406)
UploadStalled = _error("upload_stalled", 408)
ClientGone = _error("client_gone", 408)  # Only the log sees it.
BodyTooLarge = _error("body_too_large", 413)
AnswerTooLarge = _error("answer_too_large", 413)
TooMuchWork = _error("too_much_work", 413)
MemoryLimitReached = _error("memory_limit_reached", 413)
IdempotencyKeyReused = _error("idempotency_key_reused", 422)

# It is not allowed.
KeyRequired = _error("key_required", 401)
KeyNotAllowed = _error("key_not_allowed", 403)  # The key is good, but for predicting only.
ForeignHost = _error("foreign_host", 403)
ForeignOrigin = _error("foreign_origin", 403)
ReadOnly = _error("read_only", 403)

# The model is in no state for it.
ModelInUse = _error("model_in_use", 409)
ModelNotReady = _error("model_not_ready", 409)
ModelDamaged = _error("model_damaged", 409)
NoTrace = _error("no_trace", 409)

# It may succeed later.
QueueFull = _error("queue_full", 429)
TooManyUploads = _error("too_many_uploads", 429)
NotServing = _error("not_serving", 503)  # The server is starting or stopping.
ClusterUnavailable = _error("cluster_unavailable", 503)
ProcessDied = _error("process_died", 503)
OutOfMemory = _error("out_of_memory", 503)


class AliasNotFound(SvmError):
    code, status = "alias_not_found", 404

    @classmethod
    def named(cls, alias: str) -> Self:
        return cls(f"There is no alias {alias!r:.80}. GET /aliases lists those that exist.")


class ModelNotFound(SvmError):
    code, status = "model_not_found", 404

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(f"There is no model {name!r:.80}. GET /models and GET /aliases list those that exist.")


class TrainingFailed(SvmError):
    """A failed model's error, raised again."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class InternalError(SvmError):
    code, status = "internal_error", 500

    @classmethod
    def logged(cls) -> Self:
        return cls("The server met a fault of its own. Please report it, with the traceback from its log.")


class CannotStart(Exception):
    """Why `svm serve` gives up, in one line."""
