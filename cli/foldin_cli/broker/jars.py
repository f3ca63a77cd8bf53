"""Kafka's jars: pinned in jars.lock, fetched from Maven Central once, and checked on every use."""

import hashlib
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import platformdirs

from foldin.errors import FoldinError
from foldin_cli.terminal import counted


class Jar(NamedTuple):
    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    def matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256


def pinned_jars() -> list[Jar]:
    lines = files(__package__).joinpath("jars.lock").read_text().splitlines()
    return [Jar(*line.replace(":", " ").split()) for line in lines if not line.startswith("#")]


def fetch(jars: list[Jar]) -> list[Path]:
    """Where each jar is in the cache, after downloading those that are missing or altered."""
    cache = Path(os.environ.get("FOLDIN_CACHE") or platformdirs.user_cache_dir("foldin"), "jars")
    cache.mkdir(parents=True, exist_ok=True)
    paths = {jar: cache.absolute() / jar.name for jar in jars}
    wanted = [
        jar for jar, at in paths.items() if not (at.exists() and jar.matches(at.read_bytes()))
    ]
    if wanted:
        with ThreadPoolExecutor(4) as pool:
            downloads = pool.map(_download, wanted, map(paths.get, wanted))
            list(counted(downloads, len(wanted), "Downloading Apache Kafka"))
    return list(paths.values())


def _download(jar: Jar, path: Path) -> None:
    import requests
    from jgo.constants import MAVEN_CENTRAL_URL

    repository = os.environ.get("FOLDIN_MAVEN_REPOSITORY", MAVEN_CENTRAL_URL).rstrip("/")
    url = "/".join([repository, *jar.group.split("."), jar.artifact, jar.version, jar.name])
    session = requests.Session()
    session.mount(repository, requests.adapters.HTTPAdapter(max_retries=3))
    try:
        response = session.get(url, timeout=120)
        response.raise_for_status()
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else error.response.reason
        advice = "FOLDIN_MAVEN_REPOSITORY can name a mirror"
        raise FoldinError(f"cannot download {jar.name} ({cause}); {advice}") from None
    if not jar.matches(response.content):
        raise FoldinError(f"the downloaded {jar.name} does not have its pinned SHA-256")
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    partial.write_bytes(response.content)
    partial.replace(path)
