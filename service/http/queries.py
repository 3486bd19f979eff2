"""FastAPI ignores a query parameter that it does not know, so a misspelt filter would list every model."""

from fastapi import Depends, Request

from svm_core.errors import InvalidSetting


async def _refuse_unknown(request: Request) -> None:
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            remedy = f"Choose from {', '.join(map(repr, known))}" if known else "Remove it: this route takes none"
            raise InvalidSetting(f"There is no query parameter {name!r:.60}. {remedy}.")


STRICT = (Depends(_refuse_unknown),)
