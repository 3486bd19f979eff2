"""What the gate knows of each route: who may call it, and whether its successes are worth a log line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from starlette.routing import BaseRoute, Route

from service.errors import CannotStart
from service.http.negotiation import media_types

# In the scope of a request that came with the predict key.
PREDICT_ONLY = "svm.predict_only"


class Permission(IntEnum):
    NONE = 0
    PREDICT = 1
    ALL = 2


# Allow-lists of route templates. A route that is in none, as a new one is, needs the API key.
PROBES = re.compile(r"GET (/v2)?/health/(live|ready)")
PUBLIC = re.compile(r"GET /(docs|openapi\.json|console/static/\{name\})|POST /sign-(in|out)")
_V2_MODEL = r"/v2/models/\{\w+\}(/versions/\{\w+\})?"
PREDICTING = re.compile(rf"POST (/predict|{_V2_MODEL}/infer)|GET (/metrics|/v2/?|{_V2_MODEL}(/ready)?)")


@dataclass(frozen=True, slots=True)
class RoutePolicy:
    number: int
    method: str
    template: str
    needs: Permission = Permission.ALL
    is_probe: bool = False
    is_routine: bool = False
    writes: tuple[str, ...] = ()  # The media types that `Accept` must allow one of.


class Policies:
    def __init__(self, routes: Iterable[BaseRoute], root_path: str) -> None:
        self.unmatched = RoutePolicy(0, "other", "unmatched")
        self.all = [self.unmatched]
        self._patterns: list[tuple[re.Pattern[str], RoutePolicy]] = []
        for route in routes:
            assert isinstance(route, Route)
            if root_path and f"{route.path}/".startswith(f"{root_path}/"):
                raise CannotStart(f"SVM_ROOT_PATH cannot be {root_path}, as {route.path} is a route. Choose another.")
            for method in sorted(set(route.methods or ()) - {"HEAD"}):
                self.all.append(_known(len(self.all), method, route.path, media_types(route)))
                self._patterns.append((route.path_regex, self.all[-1]))
        self.fixed = {(one.method, one.template): self.find(one.method, one.template) for one in self.all}

    def find(self, method: str, path: str) -> RoutePolicy:
        """The route that the router will choose. A GET route answers HEAD too."""
        method = "GET" if method == "HEAD" else method
        found = (known for pattern, known in self._patterns if known.method == method and pattern.match(path))
        return next(found, self.unmatched)


def _known(number: int, method: str, template: str, writes: tuple[str, ...]) -> RoutePolicy:
    name = f"{method} {template}"
    is_probe = bool(PROBES.fullmatch(name))
    needs = Permission.PREDICT if PREDICTING.fullmatch(name) else Permission.ALL
    if is_probe or PUBLIC.fullmatch(name):
        needs = Permission.NONE
    is_routine = needs < Permission.ALL and "sign" not in template
    # A load balancer reads only the status.
    return RoutePolicy(number, method, template, needs, is_probe, is_routine, () if is_probe else writes)
