"""A threaded HTTP server on a free loopback port."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Loopback:
    """Serves `respond` inside a `with` block, and raises on leaving it if `respond` ever crashed."""

    def respond(self, path, body):
        """The status, and a dict to send as JSON or a list to send as server-sent events."""
        raise NotImplementedError

    def __enter__(self):
        self.closing = threading.Event()
        self.crashes = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self.crashes:
            raise self.crashes[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, payload = owner.respond(self.path, json.loads(body or "{}"))
        except Exception as error:  # the code under test might swallow a mere 500
            owner.crashes.append(error)
            status, payload = 500, {"error": {"message": repr(error)}}
        streamed = isinstance(payload, list)
        data = ("".join(map(_event, payload)) if streamed else json.dumps(payload)).encode()
        with suppress(ConnectionError):  # the client may have stopped waiting
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_PATCH = do_POST

    def log_message(self, *_):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
