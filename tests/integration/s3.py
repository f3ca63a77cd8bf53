"""A real S3-compatible server, SeaweedFS, on the loopback address."""

import json
import os
from contextlib import contextmanager

import fsspec

from foldin_cli.broker.server import free_port
from foldin_cli.processes import child_process
from tests.helpers import program
from tests.integration.deployment import eventually

KEY, SECRET, BUCKET = "dummy-key", "dummy-secret", "foldin"


def variables(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def running_s3(folder):
    """Its address and keys stay in this process's variables."""
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = {name: free_port() for name in names}
    options = ports | {
        "ip": "127.0.0.1",
        "dir": folder,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 50,
    }
    command = [program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]
    os.environ.update(variables(ports["s3.port"]))
    with child_process(command, folder / "weed.out", folder) as server:
        eventually(_make_bucket)
        yield
        server.kill()


def _make_bucket():
    files = fsspec.filesystem("s3", use_listings_cache=False)
    try:
        files.makedirs(BUCKET, exist_ok=True)
        files.pipe_file(f"{BUCKET}/ready", b"yes" * 1000)
    except Exception as error:
        raise AssertionError(error) from error
