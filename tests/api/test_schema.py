import asyncio
import sys

import pytest

from tests.support.deployment import quiz

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.timeout(400)
async def test_generated_requests_get_no_500_and_no_reply_outside_the_schema(deploy, tmp_path):
    deployment = await deploy(features={"environment_runs": True})
    api = await deployment.signed_in("operator", operator=True)
    await api.publish(quiz(allow_local_execution=True))
    await api.post("/api/v1/environments", {"name": "pinned"})
    episode = await api.run("quiz")
    # Without real names, most calls would get no further than 404.
    known = {"/api/challenges/": "quiz", "/api/episodes/": episode["id"], "/api/audit/": episode["id"]}
    known["/api/v1/runs/"] = (
        await api.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    )["id"]
    tables = [
        f'[[operations]]\ninclude-path-regex = "^{prefix}"\nparameters = {{ "path.id" = "{name}" }}'
        for prefix, name in known.items()
    ]
    (tmp_path / "schemathesis.toml").write_text("\n".join(tables))

    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/schema/openapi.json"),
        *(argument for header in api.headers.items() for argument in ("--header", ":".join(header))),
        *("--checks", CHECKS, "--phases", "fuzzing", "--max-examples", "8", "--seed", "1", "--no-shrink"),
        # Signing out would end the run's own session.
        *("--exclude-name", "DELETE /api/session", "--suppress-health-check", "all"),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    report, _ = await process.communicate()

    assert process.returncode == 0, report.decode()
    await api.get("/api/episodes")
