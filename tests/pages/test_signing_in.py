from playwright.async_api import expect

from runstone.api.app import create_app
from runstone.api.openapi import routes_of
from runstone.engine.accounts import invitations
from tests.pages.browsing import button, link, submit
from tests.support.deployment import PASSWORD


async def test_the_first_link_sets_a_password_that_signs_in_where_one_was_going(deployment, visit):
    welcome = f"/welcome?token={await invitations.first_operator(deployment.platform.pool)}"
    page = await visit(deployment.anonymous, welcome, refused=[400, 401])

    for again in ("a slip of the finger", PASSWORD):
        await page.get_by_label("New password").fill(PASSWORD)
        await page.get_by_label("Repeat it").fill(again)
        await button(page, "Set password and sign in").click()
        await expect(page.get_by_text("No challenges yet" if again == PASSWORD else "differ")).to_be_visible()
    await button(page, "Sign out").click()
    await expect(button(page, "Sign in")).to_be_visible()
    await page.goto(welcome)
    await expect(page.get_by_role("alert")).to_contain_text("This link has been used")

    await page.goto("/episodes?status=failed&owner=runner")
    await page.get_by_label("User name").fill("operator")
    await page.get_by_label("Password").fill("not the password")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("is wrong")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await expect(page).to_have_url("/episodes?status=failed&owner=runner")
    await expect(page.get_by_text("No run matches")).to_be_visible()


async def test_a_key_is_shown_once_works_and_is_revoked(deployment, visit):
    page = await visit(await deployment.signed_in("runner"), "/account")
    page.on("dialog", lambda dialog: dialog.accept())

    await page.get_by_label("Label").fill("nightly")
    await page.get_by_label("read:episodes").check()
    await button(page, "Create key").click()
    key = {"x-api-key": await page.locator("#secret").inner_text()}
    await page.reload()
    await expect(page.get_by_role("status")).to_contain_text("no second key was made")
    await expect(button(page, "Revoke")).to_have_count(1)
    identity = await deployment.anonymous.call("GET", "/api/user", headers=key)
    assert identity.json["scopes"] == ["read:episodes"]
    await link(page, "Account").click()
    await expect(page.locator("#secret")).to_have_count(0)
    await button(page, "Revoke").click()

    await expect(page.get_by_text("Revoked")).to_be_visible()
    assert (await deployment.anonymous.call("GET", "/api/user", headers=key)).status == 401


async def test_signing_in_leads_to_no_other_site_and_no_other_site_can_do_it(deployment):
    await deployment.signed_in("runner")
    credentials, anonymous = {"user": "runner", "password": PASSWORD}, deployment.anonymous

    for wanted in (
        "//elsewhere.invalid",
        "/\\elsewhere.invalid",
        "/\t/elsewhere.invalid",
        "http://a.invalid",
    ):
        reply = await submit(anonymous, "/sign-in", {"origin": deployment.url}, next=wanted, **credentials)
        assert reply.headers["location"] == "/"
    for path in ("/sign-in", "/welcome"):
        for headers in ({"sec-fetch-site": "cross-site"}, {"origin": "http://a.invalid"}, {"origin": "null"}):
            reply = await submit(anonymous, path, headers, **credentials)
            assert (reply.status, reply.headers.get("set-cookie")) == (403, None)


async def test_every_page_needs_a_session_and_every_form_its_token(deployment):
    operator = await deployment.signed_in("operator", operator=True)
    del operator.headers["x-csrf-token"]
    pages = [
        (method, path.replace("{step}", "0").replace("{", "").replace("}", ""))
        for path, method, handler in routes_of(create_app(deployment.platform))
        if handler.fn.__module__.startswith("runstone.api.pages") and path not in ("/sign-in", "/welcome")
    ]
    assert len(pages) > 20

    for method, path in pages:
        assert (await deployment.anonymous.call(method, path)).headers["location"].startswith("/sign-in"), (
            path
        )
        if method == "POST":
            reply = await submit(operator, path, csrf_token="guess")
            assert (reply.status, "CSRF_FAILED" in reply.text) == (403, True), path
