import asyncio
import os
import sys

import pytest

from tests.support.deployment import quiz

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# FUZZ_EXAMPLES=100 makes a longer search.
EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "6")
PHASES = "coverage,fuzzing" if "FUZZ_EXAMPLES" in os.environ else "fuzzing"


async def fuzz(api, folder, *filters):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/schema/openapi.json", *filters),
        *(argument for header in api.headers.items() for argument in ("--header", ":".join(header))),
        *("--checks", CHECKS, "--phases", PHASES, "--max-examples", EXAMPLES, "--seed", "1", "--no-shrink"),
        *("--suppress-health-check", "all"),
        cwd=folder,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    report, _ = await process.communicate()
    assert process.returncode == 0, report.decode()


@pytest.mark.timeout(1_200)
async def test_generated_requests_get_no_500_and_no_reply_outside_the_schema(deploy, tmp_path, monkeypatch):
    # A generated challenge may list packages, which no index is to be asked for.
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    deployment = await deploy(features={"environment_runs": True})
    api, signed_in = deployment.operator, await deployment.signed_in("owner", operator=True)
    await api.publish(quiz(allow_local_execution=True))
    await signed_in.post("/api/v1/environments", {"name": "pinned"})
    run = await api.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    # Without real names, most calls would get no further than 404.
    known = [
        ("/api/challenges/", "id", "quiz"),
        ("/api/episodes/", "id", (await api.run("quiz"))["id"]),
        ("/api/v1/runs/", "id", run["id"]),
        ("/api/v1/environments/", "name", "pinned"),
    ]
    tables = [
        f'[[operations]]\ninclude-path-regex = "^{prefix}"\nparameters = {{ "path.{name}" = "{value}" }}'
        for prefix, name, value in known
    ]
    (tmp_path / "schemathesis.toml").write_text("\n".join(tables))

    await fuzz(signed_in, tmp_path, "--include-path-regex", "^/api/v1/environments")
    await fuzz(api, tmp_path)

    await api.get("/api/episodes")
