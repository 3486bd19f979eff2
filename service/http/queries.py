"""Query parameters that several routes take, and the refusal of any that a route does not know."""

from typing import Annotated

from fastapi import Depends, Query, Request

from svm_core.errors import InvalidSetting


async def _refuse_unknown(request: Request) -> None:
    """FastAPI ignores them, so a misspelt filter would list every model."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            remedy = f"Choose from {', '.join(map(repr, known))}" if known else "Remove it: this route takes none"
            raise InvalidSetting(f"There is no query parameter {name!r:.60}. {remedy}.")


STRICT = (Depends(_refuse_unknown),)
Cursor = Annotated[int | None, Query(ge=0, le=2**62, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
