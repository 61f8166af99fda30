"""A bucket on a real S3 server, behind a proxy that records requests and can spoil them."""

import http.client
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import unquote, urlsplit

import boto3

from pestline.night.local_airflow import is_listening
from testbed.machine import free_port, wait_for

Fault = int | tuple[int, str] | str | None

_CODES = {403: "AccessDenied", 404: "NoSuchKey", 500: "InternalError", 503: "SlowDown"}


@contextmanager
def s3_server() -> Iterator[str]:
    port = free_port()
    command = ["moto_server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: is_listening(port), "the S3 server")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


class _Forward(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.command, path))
        fault = self.server.fault(self.command, path)
        if isinstance(fault, int | tuple):
            status, code = fault if isinstance(fault, tuple) else (fault, _CODES[fault])
            error = f"<Error><Code>{code}</Code></Error>".encode()
            self.answer(status, [("Content-Length", str(len(error)))], error)
            return
        upstream = http.client.HTTPConnection(self.server.upstream)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        upstream.request(self.command, self.path, body, headers)
        response = upstream.getresponse()
        data = response.read()
        upstream.close()
        if fault == "cut":
            data, self.close_connection = data[: len(data) // 2], True
        self.answer(response.status, response.getheaders(), data)

    def answer(self, status: int, headers: list[tuple[str, str]], data: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward  # noqa: N815


class Proxy(ThreadingHTTPServer):
    """`fault(method, path)` gives a status (with a code, if wanted), "cut", or None."""

    request_queue_size = 128

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Forward)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[tuple[str, str]] = []
        self.heal()

    def heal(self) -> None:
        self.fault: Callable[[str, str], Fault] = lambda method, path: None

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients are killed in the middle of requests."""


class WatchedBucket:
    def __init__(self, endpoint: str, name: str) -> None:
        self.name = name
        self.proxy = Proxy(endpoint)
        self.client = boto3.client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=name)

    def __enter__(self) -> Self:
        threading.Thread(target=self.proxy.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.proxy.shutdown()
        self.proxy.server_close()

    def uri(self, prefix: str) -> str:
        return f"s3://{self.name}/{prefix}"

    def upload(self, key: str, data: bytes | str) -> None:
        self.client.put_object(Bucket=self.name, Key=f"uploads/{key}", Body=data)

    def delete(self, key: str) -> None:
        self.client.delete_object(Bucket=self.name, Key=f"uploads/{key}")

    def fetched(self) -> list[str]:
        """The uploads fetched since the last call."""
        requests, self.proxy.requests = self.proxy.requests, []
        prefix = f"/{self.name}/uploads/"
        gets = [path for method, path in requests if method == "GET" and path.startswith(prefix)]
        return sorted(path.removeprefix(prefix) for path in gets)
