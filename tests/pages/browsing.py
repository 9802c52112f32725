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
