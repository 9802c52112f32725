from tests.support.deployment import echo, program, quiz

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


async def test_unbinding_from_one_environment_leaves_a_binding_to_another(deployment):
    owner = await deployment.signed_in("owner")
    await owner.publish(quiz())
    for name in ("first", "second"):
        await owner.post(ROOT, {"name": name})
        await owner.post(f"{ROOT}/{name}/versions")
        await owner.post(f"{ROOT}/{name}/bindings", {"challenge": "quiz"})

    refused = await owner.call("POST", f"{ROOT}/first/bindings", {"challenge": "quiz", "enabled": False})

    assert (refused.code, "bound to second, version 1" in refused.text) == ("NOT_BOUND", True)
    listed = [[bound["challenge"] for bound in each["bindings"]] for each in await owner.items(ROOT)]
    assert listed == [[], ["quiz"]]


async def test_with_no_worker_only_a_version_that_was_asked_to_be_model_only_is_published(deploy):
    owner = await (await deploy(sandbox={}, worker=False)).signed_in("owner")
    await owner.post(ROOT, {"name": "pinned"})

    assert (await owner.call("POST", f"{ROOT}/pinned/versions")).code == "SANDBOX_RUNTIME_UNAVAILABLE"
    version = await owner.post(f"{ROOT}/pinned/versions", {"model_only": True})
    assert (version["version"], version["environment"]["runtime"]) == (1, None)


async def test_a_model_only_challenge_claims_no_binding_that_its_runs_do_not_record(sandboxed):
    owner, bind = (
        await sandboxed.signed_in("owner"),
        ("POST", f"{ROOT}/pinned/bindings", {"challenge": "turned"}),
    )
    await owner.post(ROOT, {"name": "pinned"})
    await owner.post(f"{ROOT}/pinned/versions")
    await owner.publish(echo("turned"))
    assert (await owner.call(*bind)).json["in_part"] is False

    assert (await owner.publish(quiz("turned")))["binding"]["in_part"] is True
    assert "Bound to" not in (await owner.call("GET", "/challenges/turned")).text
    assert (await owner.call(*bind)).status == 409
    version = await owner.post(f"{ROOT}/pinned/versions", {"model_only": True})
    await owner.post(*bind[1:])
    assert (await owner.run("turned"))["environment_version"] == version["digest"]
