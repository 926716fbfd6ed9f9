"""An HTTP server on loopback that gives set replies and records what it is sent."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Requests(list):
    """Each request's line and body. `tokens` holds their Authorization headers."""

    def __init__(self):
        self.tokens = set()


@contextmanager
def serving(replies):
    """`replies` maps a pattern over "METHOD /path" to replies of a status and a body.

    They are given in turn, and the last again and again. Yields the address, and the requests.
    """
    requests = _Requests()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            line = f"{self.command} {self.path.partition('?')[0]}"
            requests.append((line, json.loads(body or "null")))
            requests.tokens.add(self.headers.get("Authorization"))
            queue = next(
                (r for pattern, r in replies.items() if re.search(pattern, line)), [(404, {})]
            )
            status, reply = queue.pop(0) if len(queue) > 1 else queue[0]
            if status is None:  # The connection is dropped.
                return
            content = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
