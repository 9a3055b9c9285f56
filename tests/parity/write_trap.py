"""Stands between the real scheduler and the real API server, so that nothing it decides changes the cluster.

Reads are redirected to the API server. Writes end here: a binding and whatever prepares for one are refused, which
makes the scheduler take the pod out of its cache again, and evictions and status updates are told that they succeeded.
Refusing those too, as RBAC could, would put the refusal into the very message that is being compared.
"""

import contextlib
import json
import queue
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_REFUSAL = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403}
REFUSED = "refused by the write trap"


class WriteTrap(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = plane.url
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.status_patches = queue.SimpleQueue()
        self.probe_name = ""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.ca_file, plane.key_file)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Each scheduler is killed with its connections open.
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._reply(307, b"", {"Location": self.server.upstream + self.path})

    def _write(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        *_, kind, name = self.path.partition("?")[0].removesuffix("/status").split("/")
        if kind == "pods":
            status = json.loads(body).get("status", {}) if self.command == "PATCH" else {}
            # A patch that only withdraws a nomination is no verdict.
            if "conditions" in status:
                self.server.status_patches.put((name, status))
            self._json(200, {"kind": "Pod", "apiVersion": "v1"})
        elif kind == "resourceclaims" and self.command == "PUT" and self.server.probe_name.encode() not in body:
            # Not a reservation for the probe, so a claim is being given up.
            self._reply(200, body, {"Content-Type": self.headers["Content-Type"]})
        else:
            self._json(403, _REFUSAL | {"message": REFUSED})

    do_POST = do_PUT = do_PATCH = do_DELETE = _write

    def _json(self, code, body):
        self._reply(code, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def _reply(self, code, body, headers):
        self.send_response(code)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
