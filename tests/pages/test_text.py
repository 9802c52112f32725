from html import unescape

import pytest
from playwright.async_api import expect

from runstone.api.pages.forms import as_request
from runstone.api.pages.markup import markdown
from runstone.api.views.episodes import NewEpisode
from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.errors import InvalidInput
from tests.support.deployment import echo, program, quiz

MARKUP = "\"'><script>alert(1)</script><img/src=x/onerror=alert(2)>{{7*7}}"


async def test_markup_shows_as_text_on_every_page_at_a_phones_width(sandboxed, visit):
    sandboxed.model.answer = lambda model, prompt: f"{MARKUP}\n{program(f'print({MARKUP!r})')}"
    owner = await sandboxed.signed_in("owner", operator=True)
    cases = [{"id": MARKUP, "input": MARKUP, "expected": "other", "visibility": "public"}]
    await owner.publish(echo(title=MARKUP, instructions=f"{MARKUP}\n\n| a |\n| --: |\n| 1 |", cases=cases))
    first, second = [(await owner.run("echo", f"lab:{MARKUP}"))["id"] for _ in range(2)]
    entry = (await owner.get("/api/challenges/echo/leaderboard"))["items"][0]["entry"]
    await owner.post("/api/user/keys", {"scopes": ["audit"], "label": MARKUP})
    await owner.post("/api/v1/environments", {"name": "pinned", "description": MARKUP})
    page = await visit(owner, f"/episodes/{first}", viewport={"width": 360, "height": 700})

    for heading in ("Input", "Stdout"):
        await expect(page.locator(f"h3:text-is('{heading}') + pre")).to_have_text(MARKUP)
    await expect(page.locator("details:has(summary:text-is('Answer'))")).to_contain_text(MARKUP)
    await expect(page.locator(".python .nb")).to_have_text("print")
    for path in (
        *("/", "/episodes", "/account", "/environments", f"/compare?baseline={first}&candidate={second}"),
        *(f"/challenges/echo{rest}" for rest in ("", "/leaderboard", f"/leaderboard/{entry}")),
        *(f"/episodes/{first}{rest}" for rest in ("", "/trace", "/replay", "/proof")),
    ):
        reply = await page.goto(path)
        assert (
            "default-src 'none'; script-src 'self'; style-src 'self'"
            in reply.headers["content-security-policy"]
        )
        assert MARKUP in await page.locator("main").inner_text(), path
        assert await page.locator("main :is(script, img)").count() == 0, path
        assert await page.evaluate("() => document.documentElement.scrollWidth") == 360, path


async def test_a_private_steps_output_is_shown_to_the_challenges_owner_alone(sandboxed):
    sandboxed.model.answer = lambda model, prompt: program("raise ValueError(input())")
    owner, runner = await sandboxed.user("owner"), await sandboxed.user("runner")
    await owner.publish(echo("hidden", cases=[{"id": "c0", "input": "PRIVATE7", "expected": "1"}]))
    path = f"/episodes/{(await runner.run('hidden'))['id']}"

    owners, runners = [(await api.call("GET", path)).text for api in (owner, runner)]

    assert "ValueError: PRIVATE7" in owners
    assert "PRIVATE7" not in runners
    assert "Runtime error" in runners
    assert "This case is private" in runners


async def test_nul_and_damaged_text_load_and_can_be_seen(sandboxed):
    damaging = program(r"import sys; sys.stdout.buffer.write(b'a\x00b\xff\x1b' + b'x' * 30000)")
    sandboxed.model.answer = lambda model, prompt: f"c\0d\ud83c\n{damaging}"
    await sandboxed.operator.publish(echo("damaged"))
    episode = await sandboxed.operator.run("damaged")

    html = (await sandboxed.operator.call("GET", f"/episodes/{episode['id']}")).text

    for shown in ("a␀b\ufffd␛x", "c␀d\ufffd", "The first 20,000 of 30,005 characters"):
        assert shown in html


def test_a_statement_loads_no_image_and_links_to_no_script():
    html = markdown("![a](http://a.invalid/a.png) [b](javascript:alert(1)) <b>c</b> **d**")

    assert html == (
        '<p>!<a href="http://a.invalid/a.png">a</a> [b](javascript:alert(1)) &lt;b&gt;c&lt;/b&gt; '
        "<strong>d</strong></p>\n"
    )


async def test_an_error_page_names_the_cause(deployment):
    runner = await deployment.signed_in("runner")
    await runner.publish(quiz())
    run = f"/episodes/{(await runner.run('quiz'))['id']}"

    for path, status, cause in (
        ("/nothing", 404, "no page at this address"),
        ("/challenges/missing", 404, "missing"),
        ("/episodes/ep_missing", 404, "ep_missing"),
        (f"{run}/steps/99", 404, "Step 99"),
        (f"{run}/replay?at=0", 400, "at must be at least 1."),
        ("/episodes?cursor=x", 400, "cursor"),
        ("/compare?run=one", 400, "two runs"),
        ("/challenges/quiz/leaderboard?as_of=yesterday", 400, "a log position"),
        ("/operations", 403, "admin"),
    ):
        reply = await runner.call("GET", path)
        assert (reply.status, reply.headers["content-type"]) == (status, "text/html; charset=utf-8"), path
        assert cause in unescape(reply.text), path
    for odd in ("%00", "%ff", "-1", "9" * 40):
        for path in (
            *(
                "/?search=",
                "/?cursor=",
                "/episodes?model=",
                "/episodes?challenge=",
                "/episodes/",
                "/challenges/",
            ),
            *("/challenges/quiz?version=", "/challenges/quiz?cursor=", "/challenges/quiz/leaderboard/"),
            *(
                f"{run}/steps/",
                f"{run}/replay?at=",
                "/account?cursor=",
                "/environments?cursor=",
                "/welcome?token=",
            ),
        ):
            assert (await runner.call("GET", path + odd)).status < 500, path + odd


async def test_the_reference_lists_every_route_of_the_schema_and_no_page(deployment, visit):
    runner = await deployment.signed_in("runner")
    paths = (await runner.get("/schema/openapi.json"))["paths"]
    page = await visit(runner, "/schema")

    assert set(await page.locator(".badge + code").all_text_contents()) == set(paths)
    assert "/episodes" not in paths
    route = page.locator("details:has(.good + code:text-is('/api/episodes'))")
    await route.locator("summary").click()
    await route.get_by_role("link", name="NewEpisode").click()
    await expect(page.locator(":target").get_by_text("repeats")).to_be_visible()


async def test_a_challenges_page_shows_choices_chats_other_answers_and_that_it_is_unchecked(deployment):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Which is larger?"}]
    case = {"id": "c", "messages": chat, "choices": ["Mars", "Jupiter", "Saturn"], "expected": "B"}
    case |= {"also_accepted": ["C"], "tags": {"topic": "planets"}, "visibility": "public"}
    await deployment.operator.publish(quiz(judge={"type": "choice"}, cases=[case]))

    html = (await deployment.operator.call("GET", "/challenges/quiz")).text

    for shown in ("[system] Be brief.", "B. Jupiter", "<code>C</code>", "topic=planets", ">Unchecked<"):
        assert shown in html


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"temperature": "3"}, "Temperature must be at most 2."),
        ({"temperature": "warm"}, "Temperature must be a number."),
        ({"temperature": "nan"}, "Temperature must be a number."),
        ({"repeats": "1.5"}, "Repeats must be a whole number."),
        ({"repeats": "1001"}, "Repeats must be at most 1,000."),
        ({"seed": "-1"}, "Seed must be at least 0."),
    ],
)
def test_a_forms_faults_are_said_in_plain_words(fields, said):
    with pytest.raises(InvalidInput, match=f"^{said}$"):
        as_request(
            NewEpisode if "repeats" in fields else GenerationSettings,
            {"challenge": "c", "model": "m"} | fields,
        )


def test_a_form_takes_numbers_as_people_type_them():
    typed = {"temperature": ".5", "top_p": "1.", "max_tokens": "1e3", "seed": " 007 "}

    assert as_request(GenerationSettings, typed) == GenerationSettings(0.5, 1, 1000, 7)
