import secrets
from contextlib import asynccontextmanager

from runstone.sandbox.backends.docker_discovery import connect
from runstone.sandbox.workspace.provider import open_workspaces
from runstone.sandbox.workspace.settings import WorkspaceSettings
from runstone.sandbox.workspace.task import Setup, TaskFile, TaskSetting, TaskTests, WorkspaceTask

INSTALLATION = f"test-{secrets.token_hex(6)}"
PASSES_ON_42 = (
    'read -r got </app/answer; if [ "$got" = 42 ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt'
)


def opened_workspaces(installation=INSTALLATION, **settings):
    return open_workspaces(WorkspaceSettings(**settings), installation=installation)


def files(contents):
    return tuple(TaskFile(path, text.encode()) for path, text in contents.items())


def from_dockerfile(text, **settings):
    return Setup(files=files({"Dockerfile": text}), **settings)


def assignment(test=PASSES_ON_42, *, setup=None, tests=None, network="none", keep_services=False, **task):
    setup = setup or Setup("runstone-shell", files({"answer": "0\n", "notes": "old\n"}), workdir="/app")
    tests = TaskTests(**{"files": files({"test.sh": f"#!/bin/bash\n{test}\n"})} | (tests or {}))
    return TaskSetting(WorkspaceTask(setup, **task), tests, network, keep_services, command_seconds=30)


@asynccontextmanager
async def working_on(workspaces, given):
    async with workspaces.open(given, await workspaces.provide(given)) as workspace:
        yield workspace


async def graded(workspaces, given, *commands):
    async with working_on(workspaces, given) as workspace:
        for command in commands:
            await workspace.run(command)
        return await workspace.grade()


@asynccontextmanager
async def docker():
    client, _ = await connect()
    async with client:
        yield client


async def containers_of(installation):
    async with docker() as client:
        return await client.containers.list(
            all=True, filters={"label": [f"runstone.installation={installation}"]}
        )


def write_task(folder, *, toml="", test=PASSES_ON_42, solve="echo 42 >/app/answer", more=None):
    contents = {
        "instruction.md": "Write 42 to /app/answer.\n",
        "task.toml": f'{toml}\n[environment]\ndocker_image = "runstone-shell"\nworkdir = "/app"\n',
        "environment/answer": "0\n",
        "tests/test.sh": f"#!/bin/bash\n{test}\n",
        "solution/solve.sh": solve and f"#!/bin/bash\n{solve}\n",
    }
    for name, text in (contents | (more or {})).items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    return folder


def write_challenge(folder, blueprint="", top=""):
    folder.mkdir(exist_ok=True)
    (folder / "challenge.toml").write_text(
        f'slug = "tasks"\ntitle = "Tasks"\ncases = "tasks"\n{top}\n'
        f'[blueprint]\nsandbox_type = "workspace"\n{blueprint}\n[judge]\ntype = "reward"\n'
    )
    return folder
