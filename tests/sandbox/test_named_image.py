"""An operator's image, pulled from a registry on loopback."""

import gzip
import hashlib
import io
import json
import secrets
import subprocess
import sys
import tarfile

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from runstone.sandbox.images.docker import provide_image
from runstone.sandbox.python.profile import SandboxUnavailable

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
async def publish(engine):
    served, published, layer = {"": b"{}"}, [], io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        tar.addfile(tarfile.TarInfo(secrets.token_hex(8)))

    async def answer(request):
        body = served.get(request.path.rpartition("/")[2])
        return web.Response(body=body, content_type=MANIFEST) if body else web.Response(status=404)

    def blob(kind, content):
        served[digest(content)] = content
        return {
            "mediaType": f"application/vnd.docker.{kind}",
            "size": len(content),
            "digest": digest(content),
        }

    def publish(tag, **fields):
        name = f"127.0.0.1:{server.port}/python:{tag}"
        if fields:
            rootfs = {"type": "layers", "diff_ids": [digest(layer.getvalue())]}
            config = json.dumps({"os": "linux", "rootfs": rootfs, "config": {}, **fields}).encode()
            manifest = {
                "schemaVersion": 2,
                "mediaType": MANIFEST,
                "config": blob("container.image.v1+json", config),
                "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer.getvalue()))],
            }
            served[tag] = json.dumps(manifest).encode()
            served[digest(served[tag])] = served[tag]
            published.append(name)
        return name

    app = web.Application()
    app.router.add_get("/v2/{path:.*}", answer)
    async with Server(app, host="127.0.0.1") as server:
        yield publish
    for name in published:
        await engine.images.delete(name)


async def test_an_absent_image_is_pulled_and_its_digest_ignores_its_date(engine, publish):
    old_id, old_digest = await provide_image(engine, publish("old", created="2020-01-01T00:00:00Z"))
    new_id, new_digest = await provide_image(engine, publish("new", created="2021-01-01T00:00:00Z"))
    assert old_id != new_id
    assert old_digest == new_digest


async def test_an_image_that_cannot_be_pulled_is_named(engine, publish):
    with pytest.raises(SandboxUnavailable, match=r"python:absent .* pulling it failed"):
        await provide_image(engine, publish("absent"))


async def test_an_image_with_a_volume_is_refused(engine, publish):
    with pytest.raises(SandboxUnavailable, match="declares a volume"):
        await provide_image(engine, publish("volume", config={"Volumes": {"/data": {}}}))


def test_a_worker_imports_nothing_that_only_linux_has():
    source = """
import ctypes, select
del select.poll
ctypes.CDLL.prctl = property(lambda _: 1 / 0)
import runstone.sandbox.python.pool, runstone.sandbox.images.docker_packages
"""
    subprocess.run([sys.executable, "-c", source], check=True)
