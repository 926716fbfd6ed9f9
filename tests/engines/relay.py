"""Passes HTTPS on port 443 to the emulator, and prints each request with its bytes down and up.

It also smooths over where the emulator is stricter than Cloud Storage. That refuses TensorFlow's
`Transfer-Encoding: identity`, and skips the parts of a batch that have no `Content-ID`. It forgets
a resumable upload once that is complete, where Cloud Storage answers a retry with 200. And
asked how far an upload has got, it stores an empty object, where Cloud Storage answers 308.

`GET /faults/<share>` makes that share of the later requests fail, in four ways and by a seed.
"""

import http.client
import random
import re
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

FRAMING = {"transfer-encoding", "content-length", "connection", "expect"}


FAULTS = (429, 503, "dropped", "reply lost")


class Relay(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    share, dice = 0, random.Random(0)
    completed_uploads: ClassVar = {}

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)

    def ask_the_emulator(self, body):
        headers = {key: value for key, value in self.headers.items() if key.lower() not in FRAMING}
        emulator = http.client.HTTPConnection("127.0.0.1", 4443)
        emulator.request(self.command, self.path, body, headers)
        reply = emulator.getresponse()
        content = reply.read()
        emulator.close()
        return reply, content

    def relay(self):
        body = self.body()
        if self.path.startswith("/faults/"):
            Relay.share = float(self.path.rpartition("/")[2])
            return self.send_error(410)
        fault = self.dice.choice(FAULTS) if self.dice.random() < self.share else None
        self.close_connection |= fault is not None
        if fault in FAULTS[:3]:
            print("FAULT", fault, flush=True)
            return None if fault == "dropped" else self.send_error(fault)
        if self.path.startswith("/batch/"):
            body = body.replace(
                b"Content-Type: application/http",
                b"Content-ID: <1>\nContent-Type: application/http",
            )
        asks_how_far = not body and re.fullmatch(
            r"bytes \*/[1-9]\d*", self.headers.get("Content-Range", "")
        )
        if asks_how_far and self.path not in self.completed_uploads:
            self.send_response_only(308)
            self.send_header("Content-Length", "0")
            return self.end_headers()
        reply, content = self.completed_uploads.get(self.path) or self.ask_the_emulator(body)
        if "upload_id=" in self.path and reply.status == 200:
            self.completed_uploads[self.path] = reply, content
        print(self.command, self.path, len(content), len(body), flush=True)
        if fault:
            return None
        self.send_response_only(reply.status)
        for key, value in reply.getheaders():
            if key.lower() not in FRAMING:
                self.send_header(key, value.replace("http://", "https://"))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = relay


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    with ThreadingHTTPServer(("127.0.0.1", 443), Relay) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.serve_forever()
