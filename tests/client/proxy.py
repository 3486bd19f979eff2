"""A proxy on loopback that spoils the next requests in the ways that it is told to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

LOSE_ANSWER, CUT_ANSWER, STALL = "lose the answer", "cut the answer short", "pass it on, and say nothing"


def refusal(status, code=None, retry_after=None):
    """Without a code, it is a proxy's own page."""
    body = json.dumps({"code": code, "detail": "Try again."}) if code else "<html>Bad gateway</html>"
    return httpx.Response(status, text=body, headers={"Retry-After": retry_after} if retry_after else {})


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append((self.command, self.path, self.headers))
        answer = fault = proxy.faults.pop(0) if proxy.faults else None
        if not isinstance(fault, httpx.Response):
            answer = proxy.behind.request(self.command, self.path, content=body, headers=dict(self.headers))
        if fault == STALL:
            self.rfile.read()  # Until the client gives up.
        if fault in (LOSE_ANSWER, STALL):
            return
        self.send_response_only(answer.status_code)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.content[: len(answer.content) // 2 if fault == CUT_ANSWER else None])

    do_GET = do_POST = do_PUT = do_DELETE = handle_request


@contextmanager
def flaky_proxy(url):
    """Its `faults` are used up one for each request, where None passes it on. `seen` lists the requests."""
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    proxy.faults, proxy.seen, proxy.url = [], [], f"http://127.0.0.1:{proxy.server_port}"
    with proxy, httpx.Client(base_url=url, timeout=None, trust_env=False) as proxy.behind:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
