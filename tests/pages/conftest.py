import shutil

import pytest
from playwright.async_api import async_playwright, expect

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
async def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "The pages' tests need `chromium` on PATH."
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=chromium)
        yield launched
        await launched.close()


@pytest.fixture
async def visit(browser):
    """`await visit(api, path)` opens a page as that user. Anything in the console fails the test."""
    contexts, complaints = [], []

    async def open_page(api, path, *, refused=(), **options):
        """`refused` are the statuses that the test asks for, each of which Chromium logs."""

        def note(message):
            if message.type == "error" and not any(f"status of {each}" in message.text for each in refused):
                complaints.append(message.text)

        context = await browser.new_context(base_url=api.url, **options)
        contexts.append(context)
        if cookie := api.headers.get("cookie"):
            name, _, value = cookie.partition("=")
            await context.add_cookies([{"name": name, "value": value, "url": api.url}])
        page = await context.new_page()
        page.on("console", note)
        page.on("pageerror", complaints.append)
        page.on("request", lambda sent: sent.url.startswith(api.url) or complaints.append(sent.url))
        await page.goto(path)
        return page

    yield open_page
    for context in contexts:
        await context.close()
    assert complaints == []
