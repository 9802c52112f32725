import re
from html import unescape
from urllib.parse import urlencode


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def stat(region, name):
    return region.locator(f'.stats div:has(> dt:text-is("{name}")) dd')


async def submit(api, path, headers=None, **fields):
    """Posts a form with no browser."""
    headers = {"content-type": "application/x-www-form-urlencoded"} | (headers or {})
    return await api.call("POST", path, urlencode(fields).encode(), headers=headers)


async def text_of(api, path, **query):
    """What a page says, on one line, with no browser."""
    reply = await api.call("GET", path, **query)
    assert reply.status == 200, reply.text
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


async def address_of(api, path, label):
    """Where the page's first link of that name leads."""
    html = (await api.call("GET", path)).text
    return unescape(re.search(rf'<a [^>]*href="([^"]*)"[^>]*>{label}</a>', html)[1])
