"""The service's own failures, beside those of `svm_core.errors`. `http.problems` gives each a status."""

from svm_core.errors import SvmError


class InvalidJson(SvmError):
    code = "invalid_json"


class InvalidForm(SvmError):
    code = "invalid_form"


class BodyTooLarge(SvmError):
    code = "body_too_large"


class AnswerTooLarge(SvmError):
    code = "answer_too_large"


class TooMuchWork(SvmError):
    code = "too_much_work"


class NotAcceptable(SvmError):
    code = "not_acceptable"


class ClientGone(SvmError):
    """Only the log sees it."""

    code = "client_gone"


class KeyRequired(SvmError):
    code = "key_required"


class KeyNotAllowed(SvmError):
    """The key is good, but for predicting only."""

    code = "key_not_allowed"


class ForeignHost(SvmError):
    code = "foreign_host"


class ForeignOrigin(SvmError):
    code = "foreign_origin"


class ReadOnly(SvmError):
    code = "read_only"


class QueueFull(SvmError):
    code = "queue_full"


class TooManyUploads(SvmError):
    code = "too_many_uploads"


class UploadStalled(SvmError):
    code = "upload_stalled"


class IdempotencyKeyReused(SvmError):
    code = "idempotency_key_reused"


class AliasNotFound(SvmError):
    code = "alias_not_found"

    @classmethod
    def named(cls, alias: str) -> "AliasNotFound":
        return cls(f"There is no alias {alias!r:.80}. GET /aliases lists those that exist.")


class ModelInUse(SvmError):
    code = "model_in_use"


class ModelNotFound(SvmError):
    code = "model_not_found"

    @classmethod
    def named(cls, name: str) -> "ModelNotFound":
        return cls(f"There is no model {name!r:.80}. GET /models and GET /aliases list those that exist.")


class ModelNotReady(SvmError):
    code = "model_not_ready"


class NoTrace(SvmError):
    code = "no_trace"


class ModelDamaged(SvmError):
    code = "model_damaged"


class NotServing(SvmError):
    """The server is starting or stopping."""

    code = "not_serving"


class ClusterUnavailable(SvmError):
    code = "cluster_unavailable"


class ProcessDied(SvmError):
    code = "process_died"


class OutOfMemory(SvmError):
    code = "out_of_memory"


class MemoryLimitReached(SvmError):
    code = "memory_limit_reached"


class TrainingFailed(SvmError):
    """A failed model's error, raised again."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class InternalError(SvmError):
    code = "internal_error"

    @classmethod
    def logged(cls) -> "InternalError":
        return cls("The server met a fault of its own. Please report it, with the traceback from its log.")


class CannotStart(Exception):
    """Why `svm serve` gives up, in one line."""
