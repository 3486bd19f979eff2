"""What the server says of itself: its health, for supervisors and load balancers, and /docs, which is Swagger UI."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from service.operations.service import Service
from service.schemas import Health

# The page shares an origin with the console's cookie, so the browser runs these very files or nothing.
FILES = "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5.36.0"
SCRIPT_HASH = "sha384-fUpRgC19yPykTqzdrUbdAg8NTiu16NEKf9U12J+IJWCg8/1mEI8f2+PEIz60Wyd+"
STYLE_HASH = "sha384-z/AtSaOHGn5MJ5auAHXUypohywlIWLBZo1jeGmhdpVIbCnFhxAH92cwdV41oyINc"
PAGE = f"""<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>svm-service API</title>
<link rel="icon" href="console/static/icon.svg">
<link rel="stylesheet" href="{FILES}/swagger-ui.css" integrity="{STYLE_HASH}" crossorigin>
<div id="routes">This page needs the internet. <a href="openapi.json">openapi.json</a> describes the routes.</div>
<script src="{FILES}/swagger-ui-bundle.js" integrity="{SCRIPT_HASH}" crossorigin></script>
<script>SwaggerUIBundle({{url: "openapi.json", dom_id: "#routes", deepLinking: true}})</script>
"""


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get("/health/live", response_model_exclude_none=True)
    async def live() -> Health:
        """Answers for as long as the process does."""
        return Health()

    @router.get("/health/ready", responses={503: {}}, response_model_exclude_none=True)
    async def ready() -> Health:
        """503 while the server is starting or stopping. A lost back end is 200 and `degraded`."""
        service.check_ready()
        problems = await service.troubles()
        return Health(status="degraded", problems=problems) if problems else Health()

    @router.get("/docs", include_in_schema=False)
    async def explorer() -> HTMLResponse:
        return HTMLResponse(PAGE)
