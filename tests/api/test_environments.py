from tests.support.deployment import echo, program

ROOT = "/api/v1/environments"


async def test_a_bound_version_is_recorded_and_only_a_matching_worker_will_do(deploy):
    deployment = await deploy(sandbox={}, features={"environment_runs": True})
    deployment.model.answer = lambda model, prompt: program("print(input())")
    owner, key = await deployment.signed_in("owner"), await deployment.user("owner")
    await owner.publish(echo())
    await owner.post(ROOT, {"name": "pinned"})
    here = await owner.post(f"{ROOT}/pinned/versions")
    elsewhere = await owner.post(
        f"{ROOT}/pinned/versions", {"runtime": here["environment"]["runtime"] | {"memory_mb": 77}}
    )
    assert (await owner.post(f"{ROOT}/pinned/versions"), elsewhere["version"]) == (here, 2)
    run = {"challenge": "echo", "model": "lab:model"}

    await owner.post(f"{ROOT}/pinned/bindings", {"challenge": "echo", "version": 2})
    refused = await key.call("POST", "/api/episodes", run)
    assert (refused.code, elsewhere["digest"] in refused.text) == ("SANDBOX_RUNTIME_UNAVAILABLE", True)

    chosen = await key.wait(await key.post(f"{ROOT}/runs", run | {"environment": "pinned", "version": 1}))
    assert (chosen["score"], chosen["environment_version"]) == (100, here["digest"])

    await owner.post(f"{ROOT}/pinned/bindings", {"challenge": "echo", "version": 2, "enabled": False})
    assert (await key.run("echo"))["environment_version"] == here["digest"]

    second = await deploy(
        database_url=deployment.platform.url, home=deployment.platform.home, sandbox={"memory_mb": 77}
    )
    second.model.answer = deployment.model.answer
    await owner.post(f"{ROOT}/pinned/bindings", {"challenge": "echo", "version": 2})
    bound = await key.run("echo")
    assert (bound["score"], bound["environment_version"]) == (100, elsewhere["digest"])
    assert bound["provenance"]["workers"] == [second.platform.worker.id]


async def test_publishing_and_binding_take_the_owners_session(deployment):
    owner, other = await deployment.signed_in("owner"), await deployment.signed_in("other")
    await owner.publish(echo())
    await owner.post(ROOT, {"name": "pinned"})
    await owner.post(f"{ROOT}/pinned/versions")

    for path, body in ((f"{ROOT}/pinned/versions", {}), (f"{ROOT}/pinned/bindings", {"challenge": "echo"})):
        assert (await deployment.operator.call("POST", path, body)).code == "SESSION_REQUIRED"
        assert (await other.call("POST", path, body)).status == 403
    assert [len(each["versions"]) for each in await deployment.operator.items(ROOT)] == [1]
