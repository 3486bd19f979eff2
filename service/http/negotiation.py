"""The `Accept` header: which of the types that a route writes the client would like."""

import re
from functools import lru_cache

from fastapi.routing import APIRoute
from starlette.routing import Route

from service.errors import NotAcceptable

JSON, CSV, BINARY = "application/json", "text/csv", "application/octet-stream"
ANYTHING = (b"", b"*/*")
# Some clients send these whatever they expect, and JSON is text that they can show.
PLAIN_TEXT, PAGE = ("text/plain", "text/json"), "text/html"
# Several times what any browser sends.
LONGEST_ACCEPT = 2000
MEDIA_RANGE = re.compile(r"\s*([^\s/;]+/[^\s/;]+|\*)\s*(?:;|\Z)")
QUALITY = re.compile(r";\s*q\s*=\s*(\d*\.?\d+)")


def media_types(route: Route) -> tuple[str, ...]:
    """What a route that answers JSON writes. Any other is named by its address, and does not negotiate."""
    if not isinstance(route, APIRoute):
        return (JSON,)  # The OpenAPI document.
    if route.response_model is None:
        return ()
    return JSON, *route.responses.get(200, {}).get("content", ())


def check_acceptable(accept: bytes, offered: tuple[str, ...]) -> None:
    """A route that offers a choice of types is not asked for a page by accident."""
    if preferred(accept, offered + PLAIN_TEXT + (PAGE,) * (len(offered) == 1)) is None:
        raise NotAcceptable(
            f"Accept is {accept.decode('latin-1')!r:.100}, and this route writes only {' and '.join(offered)}. "
            "Ask for that, or leave the header out."
        )


def preferred(accept: bytes, offered: tuple[str, ...]) -> str | None:
    """By quality; then the one that is named most exactly, the one named first, and the one offered first."""
    return _preferred(accept[:LONGEST_ACCEPT], offered)


@lru_cache(256)
def _preferred(accept: bytes, offered: tuple[str, ...]) -> str | None:
    wishes: dict[str, tuple[float, int]] = {}
    for place, entry in enumerate(accept.decode("latin-1").lower().split(",")):
        if media_range := MEDIA_RANGE.match(entry):
            quality = QUALITY.search(entry)
            name = "*/*" if media_range[1] == "*" else media_range[1]
            wishes.setdefault(name, (float(quality[1]) if quality else 1, place))

    def rank(media_type: str) -> tuple[float, ...]:
        for vagueness, name in enumerate((media_type, f"{media_type.partition('/')[0]}/*", "*/*")):
            if name in wishes:
                return wishes[name][0], -vagueness, -wishes[name][1]
        return (0,)

    best = max(offered, key=rank)
    return best if rank(best)[0] or not wishes else None
