"""IP102's small photos: beside CleanVision, and from a distant S3 beside a local folder."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from pestline.local_airflow import is_listening
from tests.site import free_port, wait_for

_CLEANVISION = "import sys, cleanvision; cleanvision.Imagelab(sys.argv[1]).find_issues()"
_DELAY = 0.030


def run(data: Path, scratch: Path) -> list[Figure]:
    photos = data / "ip102-rice"

    def seconds(name: str, source: str | Path, until: str) -> float:
        workspace = new_workspace(scratch / name, "--ip102", source)
        return measure(workspace, "pestline", "run", "--until", until).seconds

    ours = seconds("dedupe", photos, "dedupe")
    peer = measure(scratch, sys.executable, "-c", _CLEANVISION, photos).seconds
    local = seconds("local", photos, "ingest")
    with _minio(scratch / "minio") as port:
        _upload(photos, f"http://127.0.0.1:{port}")
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{_delayed(port)}"
        distant = seconds("distant", "s3://ip102", "ingest")
    return [
        Figure(
            "`run --until dedupe` on the IP102 rice photos",
            f"{ours:.1f} s: {ours / peer:.2f} of its time",
            f"CleanVision's default audit: {peer:.1f} s",
            "no slower; the goal is half",
            ours <= peer,
        ),
        Figure(
            "`run --until ingest` on them from MinIO, 30 ms added to each request",
            f"{distant:.1f} s: {distant / local:.2f} times",
            f"a local folder: {local:.1f} s",
            "1.3 times",
            distant <= 1.3 * local,
        ),
    ]


@contextmanager
def _minio(folder: Path) -> Iterator[int]:
    port = free_port()
    settings = {
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
    }
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder)]
    with subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: is_listening(port), "MinIO")
            yield port
        finally:
            server.terminate()


def _upload(folder: Path, endpoint: str) -> None:
    client = boto3.client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket="ip102")

    def put(path: Path) -> None:
        key = path.relative_to(folder).as_posix()
        client.put_object(Bucket="ip102", Key=key, Body=path.read_bytes())

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(put, (path for path in folder.rglob("*") if path.is_file())))


def _delayed(port: int) -> int:
    """Starts a proxy that holds back each request, and returns its port."""

    async def pipe(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
        with suppress(ConnectionError):
            while data := await source.read(2**20):
                await asyncio.sleep(delay)
                sink.write(data)
        sink.close()

    async def connect(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(client, to_server, _DELAY), pipe(server, to_client, 0))

    loop = asyncio.new_event_loop()
    proxy = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(proxy.sockets[0].getsockname()[1])
