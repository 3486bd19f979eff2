"""A browser trades the API key for a cookie, which its images, event streams and downloads then carry."""

from fastapi import APIRouter, Request, Response

from service.errors import KeyNotAllowed, KeyRequired
from service.http.bodies import read_body
from service.http.console.rendering import render
from service.http.middleware.credentials import COOKIE, SESSION_SECONDS, Credentials
from service.http.middleware.policies import Permission
from service.settings import Settings

MOST_KEY_BYTES = 2**12


def page(settings: Settings, request: Request) -> Response:
    """Stands in for whichever page was asked for, and reloads it afterwards."""
    return render(settings, request, "sign_in.html", 401)


def add_routes(router: APIRouter, settings: Settings) -> None:
    credentials = Credentials(settings)

    @router.post("/sign-in", include_in_schema=False)
    async def sign_in(request: Request) -> Response:
        permission = credentials.permission_of((await read_body(request, MOST_KEY_BYTES)).strip())
        if permission is Permission.NONE:
            raise KeyRequired("That is not this server’s key.")
        if permission is Permission.PREDICT:
            raise KeyNotAllowed(
                "That key is for predicting only. The console shows training data, so needs the API key."
            )
        return _with_cookie(request, credentials.new_session(), SESSION_SECONDS)

    @router.post("/sign-out", include_in_schema=False)
    async def sign_out(request: Request) -> Response:
        return _with_cookie(request, "", 0)


def _with_cookie(request: Request, value: str, seconds: int) -> Response:
    response = Response(status_code=204)
    secure = request.headers.get("origin", "").startswith("https:")
    # With no path, the browser takes that of these routes' folder: our root, as it sees it through any proxy.
    response.set_cookie(COOKIE, value, seconds, path=None, secure=secure, httponly=True, samesite="strict")
    return response
