"""/docs: Swagger UI over our OpenAPI document."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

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


def add_routes(router: APIRouter) -> None:
    @router.get("/docs", include_in_schema=False)
    async def explorer() -> HTMLResponse:
        return HTMLResponse(PAGE)
