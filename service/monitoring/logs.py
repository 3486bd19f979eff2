"""The log: a JSON object on each line, or plain text on a terminal. It holds no key and no user's data."""

import json
import logging
import re
import sys
import traceback
from asyncio import CancelledError
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

REQUEST_ID: ContextVar[bytes] = ContextVar("request_id", default=b"")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def set_up() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter() if sys.stderr.isatty() else JsonFormatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("service").setLevel(logging.INFO)
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """uvicorn cuts off the requests that outlast a stop, says so, and then logs each as a fault."""
    return not (record.exc_info and isinstance(record.exc_info[1], CancelledError))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
        return json.dumps(entry | _fields(record), default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        message, trace = fields.pop("message"), fields.pop("traceback", "")
        details = (f"{name}={value}" for name, value in fields.items())
        return " ".join([self.formatTime(record, "%H:%M:%S"), message, *details]) + (trace and f"\n{trace}")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    if record.name.partition(".")[0] == "service":
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        fields = {"message": record.getMessage()} | extra
    else:
        fields = {"message": _without_values(record)}
    if request_id := REQUEST_ID.get():
        fields["request_id"] = request_id.decode()
    if record.exc_info and record.exc_info[1]:
        fields["traceback"] = _traceback(record.exc_info[1])
    return fields


def _without_values(record: logging.LogRecord) -> str:
    """A library may quote anything: in its arguments, on later lines or, as asyncio does, in a call's brackets."""
    return re.split(r"\n|(?<=\w)\((?!s\))", str(record.msg))[0]


def _traceback(error: BaseException) -> str:
    """With those of its causes first, and without the errors' messages, which may quote a user's data."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    frames = ("".join(traceback.format_tb(one.__traceback__)) + type(one).__name__ for one in reversed(chain))
    return "\n".join(f"Traceback (most recent call last):\n{text}" for text in frames)
