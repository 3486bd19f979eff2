"""What a request's key, or the cookie of a browser that has signed in, allows it."""

import hmac
import re
import time

from starlette.requests import cookie_parser

from service.errors import KeyNotAllowed, KeyRequired
from service.http.middleware.policies import Permission
from service.settings import Settings

COOKIE = "svm_session"
SESSION_SECONDS = 12 * 3600


class Credentials:
    def __init__(self, settings: Settings) -> None:
        keys = {Permission.ALL: settings.api_key, Permission.PREDICT: settings.predict_key}
        self._keys = {permission: key.get_secret_value().encode() for permission, key in keys.items() if key}
        self._usual_headers = [(b"Bearer " + key, permission) for permission, key in self._keys.items()]

    def permission_of(self, key: bytes) -> Permission:
        granted = (permission for permission, own in self._keys.items() if hmac.compare_digest(key, own))
        return next(granted, Permission.NONE)

    def check(self, headers: dict[bytes, bytes], needs: Permission) -> Permission:
        authorization = headers.get(b"authorization", b"")
        for usual, permission in self._usual_headers:
            if permission >= needs and hmac.compare_digest(authorization, usual):
                return permission
        scheme, _, key = authorization.partition(b" ")
        is_bearer = scheme.lower() == b"bearer"
        permission = self.permission_of(key.strip()) if is_bearer else Permission.NONE
        # A proxy's own sign-in may have put something else in the header.
        if not permission and self._is_session(headers.get(b"cookie", b"")):
            permission = Permission.ALL
        if permission >= needs:
            return permission
        if permission:
            raise KeyNotAllowed("This key is for predicting only. Use the API key for anything else.")
        raise KeyRequired(
            f"{'That is not a key of this server' if is_bearer else 'This server needs a key'}. "
            "Send 'Authorization: Bearer KEY', with SVM_API_KEY or the key in the file that the server's log names."
        )

    def new_session(self) -> str:
        """Signed by the API key, so every worker and replica knows it, and a new key ends it."""
        return self._session_until(str(int(time.time()) + SESSION_SECONDS))

    def _session_until(self, end: str) -> str:
        return f"{end}.{hmac.digest(self._keys[Permission.ALL], f'session until {end}'.encode(), 'sha256').hex()}"

    def _is_session(self, cookies: bytes) -> bool:
        cookie = cookie_parser(cookies.decode("latin-1")).get(COOKIE, "")
        match = re.fullmatch(r"([0-9]{1,12})\.[0-9a-f]+", cookie)
        if not match or Permission.ALL not in self._keys:
            return False
        return hmac.compare_digest(cookie, self._session_until(match[1])) and time.time() < int(match[1])
