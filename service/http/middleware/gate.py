"""The ASGI layer around the application. A small prediction feels every call here, so the usual case makes few."""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable, Callable
from time import perf_counter
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import KeyRequired
from service.http.middleware.credentials import Credentials
from service.http.middleware.origins import Origins
from service.http.middleware.policies import PREDICT_ONLY, Permission, Policies, RoutePolicy
from service.http.middleware.uploads import SMALL_BYTES, Upload
from service.http.negotiation import ANYTHING, check_acceptable
from service.http.problems import ERROR_CODE, refusal
from service.jobs.children.disconnects import CLIENT
from service.monitoring.counters import Counters
from service.monitoring.logs import REQUEST_ID
from service.settings import Settings
from svm_core.errors import InvalidSetting, SvmError

SANE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
# Checking them takes the square of their number.
MOST_QUERY_FIELDS = 1000
TOO_MANY_FIELDS = f"The query has more than the limit of {MOST_QUERY_FIELDS:,} fields. Send a list as JSON text."
_SMALL_DIGITS = len(str(SMALL_BYTES))
_ALL = Permission.ALL
Page = Callable[[Request], Response]

log = logging.getLogger("service.requests")


class Gate:
    def __init__(self, app: ASGIApp, routes: Policies, settings: Settings, counters: Counters, sign_in: Page) -> None:
        self._app, self._routes, self._settings = app, routes, settings
        self._counters, self._sign_in = counters, sign_in
        self._origins = Origins(settings)
        self._credentials, self._has_keys = Credentials(settings), settings.has_keys
        self._uploads: set[Upload] = set()
        self._root = settings.root_path
        self._logs_all = settings.log_requests == "all"
        self._ids = map(f"{secrets.token_hex(6)}-%d".encode().__mod__, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = perf_counter()
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not SANE_ID.fullmatch(request_id):
            request_id = next(self._ids)
        REQUEST_ID.set(request_id)
        status = 500

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            return send(message)

        target = scope["method"], self._path_within_root(scope) if self._root else scope["path"]
        route = self._routes.fixed.get(target) or self._routes.find(*target)
        app, upload = self._app, None
        try:
            if not route.number and (redirection := self._slash_mended(scope, *target)):
                app = redirection
            else:
                self._admit(scope, headers, route)
                if len(query := scope["query_string"]) > MOST_QUERY_FIELDS and query.count(b"&") >= MOST_QUERY_FIELDS:
                    raise InvalidSetting(TOO_MANY_FIELDS)
                if (accept := headers.get(b"accept", b"")) not in ANYTHING and route.writes:
                    check_acceptable(accept, route.writes)
        except SvmError as error:
            app = self._refusal(scope, headers, error)
        if len(headers.get(b"content-length", b"")) >= _SMALL_DIGITS or b"transfer-encoding" in headers:
            upload = Upload(receive, int(headers.get(b"content-length", 0)), self._uploads, self._settings)
            receive = upload.receive
        CLIENT.set(receive)
        try:
            await app(scope, receive, send_with_id)
        finally:
            if upload:
                upload.end()
            seconds = perf_counter() - began
            self._counters.count(route.number, status, seconds)
            if status >= 400 or not route.is_routine or self._logs_all:
                self._log(scope, route, status, seconds)

    def _path_within_root(self, scope: Scope) -> str:
        """Whether or not a proxy has stripped the prefix, the application sees it."""
        path: str = scope["path"]
        scope["root_path"] = self._root
        if f"{path}/".startswith(f"{self._root}/"):
            return path[len(self._root) :]
        scope["path"] = self._root + path
        return path

    def _slash_mended(self, scope: Scope, method: str, path: str) -> Response | None:
        """To a path alone. The router would add a scheme and a host, which are wrong behind a proxy."""
        mended = path.rstrip("/") or "/"
        if self._routes.find(method, mended) is self._routes.unmatched:
            return None
        query = scope["query_string"].decode("latin-1")
        return RedirectResponse(self._root + quote(mended) + (query and f"?{query}"))

    def _admit(self, scope: Scope, headers: dict[bytes, bytes], route: RoutePolicy) -> None:
        if route.is_probe:
            return
        if headers.get(b"host") not in self._origins.good_hosts or b"origin" in headers or b"sec-fetch-site" in headers:
            self._origins.check(scope["method"], headers)
        if self._has_keys and self._credentials.check(headers, route.needs) is not _ALL:
            scope[PREDICT_ONLY] = True

    def _refusal(self, scope: Scope, headers: dict[bytes, bytes], error: SvmError) -> Response:
        response = refusal(scope, error.code, str(error))
        if isinstance(error, KeyRequired) and scope["method"] == "GET" and b"text/html" in headers.get(b"accept", b""):
            return self._sign_in(Request(scope))
        return response

    def _log(self, scope: Scope, route: RoutePolicy, status: int, seconds: float) -> None:
        """Never the path or the query, which may hold a user's text."""
        if status >= 400 or self._settings.log_requests != "failed":
            fields = {"method": route.method, "route": route.template, "status": status, "seconds": round(seconds, 6)}
            if ERROR_CODE in scope:
                fields["code"] = scope[ERROR_CODE]
            log.log(logging.WARNING if status >= 500 else logging.INFO, "Request", extra=fields)
