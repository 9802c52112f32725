from tests.support.deployment import quiz


def skilful(model, prompt):
    """The model named N gets the first N cases of a `quiz` right."""
    number = int(prompt.split()[-1])
    return str(number) if number < int(model) else "no"


async def with_quizzes(deployment, *slugs, cases=4, private=0, owner=None):
    deployment.model.answer = skilful
    for slug in slugs:
        await (owner or deployment.operator).publish(quiz(slug, public=cases - private, private=private))


async def ended(api, suite_run):
    while (now := await api.get(f"/api/suites/{suite_run['id']}", wait=30))["status"] in (
        "queued",
        "running",
    ):
        pass
    return now


async def run_suite(api, challenges, models, **fields):
    return await ended(
        api, await api.post("/api/suites", {"challenges": challenges, "models": models, **fields})
    )


def scores(suite_run):
    return {(cell["row"], cell["contender"]): cell["score"] for cell in suite_run["cells"]}
