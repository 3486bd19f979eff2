"""Every failure that a user can cause or cure. A message names the cause, the place and the remedy.

SvmError
├── InvalidData
│   └── NotSeparable
├── InvalidSetting
├── InvalidModelFile
├── CannotExport
├── NoSupportVectors
├── PlotNotFound
├── StorageFailed
└── NotConverged
    └── TimeLimitReached
"""


class SvmError(Exception):
    """The root of our errors; `code` is stable, for programs to match on."""

    code = "error"


class InvalidData(SvmError, ValueError):
    code = "invalid_data"


class NotSeparable(InvalidData):
    code = "not_separable"


class InvalidSetting(SvmError, ValueError):
    code = "invalid_setting"


class InvalidModelFile(SvmError, ValueError):
    code = "invalid_model_file"


class CannotExport(SvmError, ValueError):
    code = "cannot_export"


class NoSupportVectors(SvmError, LookupError):
    code = "no_support_vectors"


class NotConverged(SvmError, RuntimeError):
    code = "not_converged"


class TimeLimitReached(NotConverged):
    code = "time_limit_reached"


class PlotNotFound(SvmError):
    code = "plot_not_found"


class StorageFailed(SvmError):
    code = "storage_failed"


class SvmWarning(UserWarning):
    """Rows were answered, but they differ from those trained on, or something was guessed about their file."""

    code: str
    column: str | None
    count: int | None
