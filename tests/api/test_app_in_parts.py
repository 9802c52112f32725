import re

from runstone.api.app import AppInParts, create_app
from runstone.api.openapi import routes_of


def test_a_commands_server_finds_each_route_of_the_api_without_building_them_all():
    whole, parts = create_app(None), AppInParts(None)
    routes = [route for route in routes_of(whole) if route[0].startswith("/api/")]

    for template, method, handler in routes:
        path = re.sub(r"{\w+}", "1", template)
        part = parts.part_for(method, path)

        assert len(part.routes) < len(whole.routes), template
        assert part.asgi_router.handle_routing(path, method)[1].fn == handler.fn, template
    assert len(routes) > 60


def test_what_no_part_serves_is_left_to_the_whole_application():
    whole, parts = create_app(None), AppInParts(None)

    for method, path in [
        ("GET", "/"),
        ("GET", "/api/nothing"),
        ("PUT", "/api/challenges"),
        ("GET", "/episodes"),
    ]:
        assert len(parts.part_for(method, path).routes) == len(whole.routes), path
