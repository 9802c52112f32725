"""Cases with tools, from an imported file to a score, in both ways of running."""

import json

import pytest
from aiohttp import web

from runstone.engine.loopback import loopback_server
from tests.support.provider_replies import reply_body

FUNCTION = {
    "name": "math.factorial",
    "parameters": {"type": "dict", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
}


async def call_the_tool_offered(request):
    if request.path != "/v1/chat/completions":
        return web.json_response({"data": []})
    (tool,) = (await request.json())["tools"]
    assert tool["function"]["name"] == "math_factorial"
    return web.json_response(reply_body("openai", "", calls=[("math_factorial", {"n": 5})]))


@pytest.fixture
async def model_url():
    async with loopback_server(call_the_tool_offered) as origin:
        yield f"{origin}/v1"


async def test_bfcls_layout_is_imported_published_and_scored(deploy, model_url, tmp_path):
    source, folder = tmp_path / "source", tmp_path / "calls"
    (source / "possible_answer").mkdir(parents=True)
    asked = [
        {"id": f"q{n}", "question": [[{"role": "user", "content": f"{n}!"}]], "function": [FUNCTION]}
        for n in (5, 6)
    ]
    accepted = [{"id": f"q{n}", "ground_truth": [{"math.factorial": {"n": [n]}}]} for n in (5, 6)]
    for name, rows in (("simple.json", asked), ("possible_answer/simple.json", accepted)):
        (source / name).write_text("\n".join(map(json.dumps, rows)))
    api = (await deploy(lab={"base_url": model_url})).operator
    imported = await api.command(
        "challenge", "import", str(source), "--out", str(folder), "--visibility", "public"
    )
    published = await api.command("challenge", "publish", str(folder))
    assert (imported.exit_code, published.exit_code) == (0, 0), imported.stderr + published.stderr

    episode = await api.run("calls")
    steps = [(step["passed"], step["extracted"]) for step in await api.steps(episode)]
    assert steps == [(True, 'math.factorial({"n": 5})'), (False, 'math.factorial({"n": 5})')]

    env = {"RUNSTONE_HOME": str(tmp_path / "home"), "OPENAI_BASE_URL": model_url}
    own = await api.command("challenge", "run", "calls", "--model", "openai:tiny", "--json", env=env)
    assert episode["score"] == own.json["score"] == 50
