"""The service's own failures, beside those of `svm_core.errors`. One without an HTTP `status` has 422."""

from typing import Self

from svm_core.errors import SvmError


# The request cannot be read, or costs too much.
class InvalidJson(SvmError):
    code, status = "invalid_json", 400


class InvalidForm(SvmError):
    code, status = "invalid_form", 400


class NotAcceptable(SvmError):
    code, status = "not_acceptable", 406


class UploadStalled(SvmError):
    code, status = "upload_stalled", 408


class ClientGone(SvmError):
    code, status = "client_gone", 408  # Only the log sees it.


class BodyTooLarge(SvmError):
    code, status = "body_too_large", 413


class AnswerTooLarge(SvmError):
    code, status = "answer_too_large", 413


class TooMuchWork(SvmError):
    code, status = "too_much_work", 413


class MemoryLimitReached(SvmError):
    code, status = "memory_limit_reached", 413


class IdempotencyKeyReused(SvmError):
    code, status = "idempotency_key_reused", 422


# It is not allowed.
class KeyRequired(SvmError):
    code, status = "key_required", 401


class KeyNotAllowed(SvmError):
    code, status = "key_not_allowed", 403  # The key is good, but for predicting only.


class ForeignHost(SvmError):
    code, status = "foreign_host", 403


class ForeignOrigin(SvmError):
    code, status = "foreign_origin", 403


class ReadOnly(SvmError):
    code, status = "read_only", 403


# The model is in no state for it.
class ModelInUse(SvmError):
    code, status = "model_in_use", 409


class ModelNotReady(SvmError):
    code, status = "model_not_ready", 409


class ModelDamaged(SvmError):
    code, status = "model_damaged", 409


class NoTrace(SvmError):
    code, status = "no_trace", 409


# It may succeed later.
class QueueFull(SvmError):
    code, status = "queue_full", 429


class TooManyUploads(SvmError):
    code, status = "too_many_uploads", 429


class NotServing(SvmError):
    code, status = "not_serving", 503  # The server is starting or stopping.


class ClusterUnavailable(SvmError):
    code, status = "cluster_unavailable", 503


class ProcessDied(SvmError):
    code, status = "process_died", 503


class OutOfMemory(SvmError):
    code, status = "out_of_memory", 503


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
