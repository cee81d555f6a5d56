"""An HTTP server on loopback. The first step of the path says how it answers."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(self)
        route = self.path.split("/")[1]
        if route == "hang-up":
            return
        if route in ("silent", "drip"):
            self.wait_for_the_client_to_leave(drip=route == "drip")
            return
        self.send_response(int(route) if route.isdigit() else 200)
        self.send_header("Location", self.path)
        self.send_header("Content-Type", "text/plain; charset=iso-8859-1")
        self.end_headers()
        self.wfile.write(f"é {self.path} {self.headers['Authorization']}".encode("latin-1"))

    do_GET = do_POST = answer  # noqa: N815

    def wait_for_the_client_to_leave(self, drip):
        if drip:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        try:
            while drip and not self.server.left.wait(0.05):
                self.wfile.write(b".")
            self.rfile.read(1)
        except ConnectionError:
            pass
        self.server.left.set()

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.left = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
