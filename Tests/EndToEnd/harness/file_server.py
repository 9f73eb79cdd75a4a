"""A web server for lists and pin bundles."""

import contextlib
import hashlib
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .certificates import Certificate
from .namespace import new_port


@dataclass
class Page:
    """A header set to None is left out. A Content-Length beyond the body makes a cut-off download."""

    body: bytes | str = b""
    status: int = 200
    headers: dict[str, str | None] = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    source: str
    status: int = 0


Content = bytes | str | Page


class FileServer:
    """Serves `files`, by path: content, or a function of the request (which may block) that returns content.

    Pages get an ETag, and If-None-Match is honoured. With a certificate it speaks HTTPS.
    """

    def __init__(self, files: dict[str, Content | Callable[[Request], Content]] | None = None,
                 certificate: Certificate | None = None) -> None:
        self.files = files or {}
        self.requests: list[Request] = []
        self.port, self.scheme = new_port(), "https" if certificate else "http"
        respond = self._respond

        class Handler(BaseHTTPRequestHandler):
            def handle(self) -> None:
                with contextlib.suppress(OSError):  # Clients are free to give up or to reject the certificate.
                    super().handle()

            def do_GET(self) -> None:
                respond(self)

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.chain_file, certificate.key_file)
            self._server.socket = context.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def url(self, path: str, host: str = "127.0.0.1") -> str:
        return f"{self.scheme}://{host}:{self.port}{path}"

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, handler: BaseHTTPRequestHandler) -> None:
        request = Request(handler.path, {name.lower(): value for name, value in handler.headers.items()},
                          handler.client_address[0])
        found = self.files.get(request.path, Page(status=404))
        content = found(request) if callable(found) else found
        page = content if isinstance(content, Page) else Page(content)
        body = page.body.encode() if isinstance(page.body, str) else page.body
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:16]}"', "Content-Length": str(len(body)),
                   **page.headers}
        unchanged = page.status == 200 and request.headers.get("if-none-match", "") == headers["ETag"]
        request.status = 304 if unchanged else page.status
        self.requests.append(request)
        handler.send_response(request.status)
        for name, value in headers.items():
            if value is not None:
                handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(b"" if unchanged else body)
