"""The service's own failures, beside those of `svm_core.errors`. One without an HTTP `status` has 422."""

from svm_core.errors import SvmError


class InvalidJson(SvmError):
    code, status = "invalid_json", 400


class InvalidForm(SvmError):
    code, status = "invalid_form", 400


class BodyTooLarge(SvmError):
    code, status = "body_too_large", 413


class AnswerTooLarge(SvmError):
    code, status = "answer_too_large", 413


class TooMuchWork(SvmError):
    code, status = "too_much_work", 413


class NotAcceptable(SvmError):
    code, status = "not_acceptable", 406


class ClientGone(SvmError):
    """Only the log sees it."""

    code, status = "client_gone", 408


class KeyRequired(SvmError):
    code, status = "key_required", 401


class KeyNotAllowed(SvmError):
    """The key is good, but for predicting only."""

    code, status = "key_not_allowed", 403


class ForeignHost(SvmError):
    code, status = "foreign_host", 403


class ForeignOrigin(SvmError):
    code, status = "foreign_origin", 403


class ReadOnly(SvmError):
    code, status = "read_only", 403


class QueueFull(SvmError):
    code, status = "queue_full", 429


class TooManyUploads(SvmError):
    code, status = "too_many_uploads", 429


class UploadStalled(SvmError):
    code, status = "upload_stalled", 408


class IdempotencyKeyReused(SvmError):
    code = "idempotency_key_reused"


class AliasNotFound(SvmError):
    code, status = "alias_not_found", 404

    @classmethod
    def named(cls, alias: str) -> "AliasNotFound":
        return cls(f"There is no alias {alias!r:.80}. GET /aliases lists those that exist.")


class ModelInUse(SvmError):
    code, status = "model_in_use", 409


class ModelNotFound(SvmError):
    code, status = "model_not_found", 404

    @classmethod
    def named(cls, name: str) -> "ModelNotFound":
        return cls(f"There is no model {name!r:.80}. GET /models and GET /aliases list those that exist.")


class ModelNotReady(SvmError):
    code, status = "model_not_ready", 409


class NoTrace(SvmError):
    code, status = "no_trace", 409


class ModelDamaged(SvmError):
    code, status = "model_damaged", 409


class NotServing(SvmError):
    """The server is starting or stopping."""

    code, status = "not_serving", 503


class ClusterUnavailable(SvmError):
    code, status = "cluster_unavailable", 503


class ProcessDied(SvmError):
    code, status = "process_died", 503


class OutOfMemory(SvmError):
    code, status = "out_of_memory", 503


class MemoryLimitReached(SvmError):
    code, status = "memory_limit_reached", 413


class TrainingFailed(SvmError):
    """A failed model's error, raised again."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class InternalError(SvmError):
    code, status = "internal_error", 500

    @classmethod
    def logged(cls) -> "InternalError":
        return cls("The server met a fault of its own. Please report it, with the traceback from its log.")


class CannotStart(Exception):
    """Why `svm serve` gives up, in one line."""
