"""The service's own failures, beside those of `svm_core.errors`. `api.problems` gives each a status."""

from svm_core.errors import SvmError


class InvalidJson(SvmError):
    code = "invalid_json"


class InvalidForm(SvmError):
    code = "invalid_form"


class BodyTooLarge(SvmError):
    code = "body_too_large"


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


class IdempotencyKeyReused(SvmError):
    code = "idempotency_key_reused"


class AliasNotFound(SvmError):
    code = "alias_not_found"


class ModelInUse(SvmError):
    code = "model_in_use"


class ModelNotFound(SvmError):
    code = "model_not_found"

    @classmethod
    def named(cls, model_id: str) -> "ModelNotFound":
        return cls(f"There is no model {model_id!r:.80}. GET /models lists those that exist.")


class ModelNotReady(SvmError):
    code = "model_not_ready"


class NoTrace(SvmError):
    code = "no_trace"


class PlotNotFound(SvmError):
    code = "plot_not_found"


class ModelDamaged(SvmError):
    code = "model_damaged"


class NotServing(SvmError):
    """The server is starting or stopping."""

    code = "not_serving"


class ProcessDied(SvmError):
    code = "process_died"


class OutOfMemory(SvmError):
    code = "out_of_memory"


class StorageFailed(SvmError):
    code = "storage_failed"


class InternalError(SvmError):
    code = "internal_error"

    @classmethod
    def logged(cls) -> "InternalError":
        return cls("The server met a fault of its own. Please report it, with the traceback from its log.")


class CannotStart(Exception):
    """Why `svm serve` gives up, in one line."""
