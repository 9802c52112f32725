"""The files of `deployment/`, and a server on its restored backup."""

import gzip
import json
from pathlib import Path

import pytest

from runstone.cli.audit_files import read_kept, read_key
from runstone.engine import backup
from tests.support.deployment import Api

FOLDER = Path(__file__).with_name("deployment")
EPISODES = json.loads((FOLDER / "episodes.json").read_bytes())
KEY, KEPT = read_key(str(FOLDER / "key.txt")), read_kept(FOLDER / "checkpoint.txt")


def unzipped(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


def as_far_as(then, now):
    """`now`, less the fields that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as(then[name], now[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def as_user(deployment, name):
    """`owner` of the challenges, `runner` of most episodes or `stranger`, by the key that they had then."""
    secret = json.loads((FOLDER / "api_keys.json").read_bytes())[name]
    return Api(deployment.operator.http, deployment.url, {"x-api-key": secret})


@pytest.fixture
async def restored(databases, tmp_path_factory):
    """The home and the database of the backup, as yet unmigrated."""
    home = tmp_path_factory.mktemp("home")
    async with databases.fresh(migrated=False) as url:
        await backup.restore(home, url, FOLDER / "backup")
        yield {"home": home, "database_url": url}


@pytest.fixture
def released(restored, deploy):
    """`await released(worker=True, ...)`. With no worker, which is the default, open episodes stay open."""

    async def start(*, worker=False, **tables):
        patient = {"episodes": {"runner_timeout_seconds": 10**8}}
        return await deploy(**restored, worker=worker, **patient | tables)

    return start
