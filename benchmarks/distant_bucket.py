"""Ingest of IP102's small photos from a distant S3, beside a local folder."""

import asyncio
import os
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3

from benchmarks.figures import Figure
from benchmarks.web_photos import ROUNDS, median_round, seconds_until
from pestline.night.local_airflow import is_listening
from testbed.machine import free_port, wait_for

_DELAY = 0.030


def run(data: Path, scratch: Path) -> list[Figure]:
    photos = data / "ip102-rice"
    with _minio(scratch / "minio") as port:
        _upload(photos, f"http://127.0.0.1:{port}")
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{_delayed(port)}"
        rounds = [
            (
                seconds_until("ingest", "s3://ip102", scratch),
                seconds_until("ingest", photos, scratch),
            )
            for _ in range(ROUNDS)
        ]
    work = "`run --until ingest` on the rice photos from MinIO, 30 ms added to each request"
    return [median_round(work, "A local folder", rounds, 1.3)]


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
