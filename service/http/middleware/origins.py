"""Keeps other sites' pages out. A browser would lend them its place on loopback, or its cookie."""

import ipaddress
import re
from fnmatch import fnmatchcase

from service.errors import ForeignHost, ForeignOrigin
from service.settings import Settings

HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?", re.ASCII)
MOST_REMEMBERED = 100


class Origins:
    def __init__(self, settings: Settings) -> None:
        self.good_hosts: set[bytes] = set()  # Which need no second look.
        self._listed = settings.allowed_hosts
        self._patterns = ["localhost", "*.localhost", settings.listen_host]
        self._patterns += [_name_in(host) or re.sub(r":\d+$", "", host) for host in self._listed]
        # A page that points its own name at this server gains nothing while it lacks the key.
        self._takes_any_host = not (self._listed or settings.is_local)

    def check(self, method: str, headers: dict[bytes, bytes]) -> None:
        sent_host = headers.get(b"host", b"localhost")  # Every browser sends one.
        host = sent_host.decode("latin-1").lower()
        if not (self._takes_any_host or self._is_ours(_name_in(host))):
            raise ForeignHost(
                f"This server does not answer to the name {host!r:.100}. "
                "Call it as localhost, or add that name to SVM_ALLOWED_HOSTS."
            )
        if len(self.good_hosts) < MOST_REMEMBERED:
            self.good_hosts.add(sent_host)
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1").lower()
            if origin.partition("://")[2] not in (host, *self._listed):
                raise ForeignOrigin(
                    f"A page at {origin!r:.100} may not call this server. If that is the server's own address "
                    "behind a proxy, add its name, with any port, to SVM_ALLOWED_HOSTS."
                )
        elif headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):  # Images and frames send no Origin.
            is_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            if not is_link:
                raise ForeignOrigin("Another site's page may link to this server, but not load from it.")

    def _is_ours(self, name: str) -> bool:
        try:
            if ipaddress.ip_address(name).is_loopback:
                return True
            patterns = self._patterns
        except ValueError:  # Anybody can own a name such as 10.example.com.
            patterns = [one for one in self._patterns if not re.fullmatch(r"\d[\d.*]*", one)]
        return any(fnmatchcase(name, pattern) for pattern in patterns)


def _name_in(host: str) -> str:
    match = HOST.fullmatch(host)
    return match[1] or match[2] if match else ""
