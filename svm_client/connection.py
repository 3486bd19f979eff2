"""One request, tried again for as long as that is safe."""

import random
import time
from collections.abc import Callable
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, TypeVar

import httpx

from svm_client.errors import ConnectionFailed, SvmError, TimedOut, error_for

Read = TypeVar("Read")

FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.25, 8.0, 120.0
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# These are refused before anything is done. After any other failure, the request may have had its effect.
TURNED_AWAY = ("not_serving", "upload_stalled")
PASSING = (408, 429, 502, 503, 504)


def as_json(response: httpx.Response) -> Any:
    response.read()
    try:
        return None if response.status_code == 204 else response.json()
    except ValueError:
        raise _foreign(response) from None


class Connection:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self.http, self.retries = http, retries

    def json(self, method: str, path: str, *, repeatable: bool, **request: Any) -> Any:
        return self.call(method, path, as_json, repeatable=repeatable, **request)

    def call(
        self, method: str, path: str, read: Callable[[httpx.Response], Read], *, repeatable: bool, **request: Any
    ) -> Read:
        """`read` is part of each attempt, so an answer that breaks off is asked for again."""
        for attempt in count():
            pause = min(FIRST_PAUSE * 2 ** min(attempt, 10), LONGEST_PAUSE) * random.uniform(0.75, 1)
            try:
                with closing(self.http.send(self.http.build_request(method, path, **request), stream=True)) as response:
                    if response.is_success:
                        return read(response)
                    response.read()
                error, asked = _refusal(response), _retry_after(response)
                is_safe = repeatable or error.status == 429 or error.code in TURNED_AWAY
                may_pass = error.status in PASSING and error.code != "out_of_memory" and asked <= LONGEST_RETRY_AFTER
                again, pause = is_safe and may_pass, max(pause, asked)
            except httpx.RequestError as cause:
                again = repeatable or isinstance(cause, NEVER_SENT)
                error = self._no_answer(cause, in_doubt=not again)
            if not again or attempt >= self.retries:
                break
            time.sleep(pause)
        raise error

    def _no_answer(self, cause: httpx.RequestError, *, in_doubt: bool) -> SvmError:
        address = self.http.base_url.copy_with(userinfo=b"")
        if isinstance(cause, httpx.TimeoutException):
            kind: type[SvmError] = TimedOut
            detail = f"{address} did not answer in time. Check that the server is well, or raise the client's timeout."
        else:
            kind, detail = ConnectionFailed, f"No answer from {address} ({cause}). Check that the server runs there."
        error = kind(detail + " The request may have been carried out, so look before you repeat it." * in_doubt)
        error.__cause__ = cause
        return error


def _refusal(response: httpx.Response) -> SvmError:
    with suppress(ValueError, KeyError, TypeError):
        problem = response.json()
        return error_for(problem["code"], problem["detail"], response.status_code)
    return _foreign(response)


def _foreign(response: httpx.Response) -> SvmError:
    """What a proxy, or some other server, says."""
    said = f"to {response.headers['location']}" if response.has_redirect_location else f"{response.text!r:.200}"
    detail = (
        f"{response.url.copy_with(userinfo=b'')} answered {response.status_code} {response.reason_phrase}, {said}, "
        "which is no answer of the SVM service. Check the address, and any proxy on the way."
    )
    return error_for("unexpected_answer", detail, response.status_code)


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds those, or a date."""
    text = response.headers.get("retry-after", "0")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0
