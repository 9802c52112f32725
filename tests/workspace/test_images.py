import asyncio
import secrets

import pytest

from runstone.sandbox.images.dockerfile import base_images, downloads
from runstone.sandbox.workspace.archives import build_context
from runstone.sandbox.workspace.results import BadImage
from runstone.sandbox.workspace.task import Setup
from tests.workspace.support import assignment, docker, files, from_dockerfile, graded, working_on


@pytest.fixture
async def built(workspaces):
    recipe = f"FROM runstone-shell\nRUN date +%N >/{secrets.token_hex(6)}; ls /sys/class/net >/net"
    given = assignment(setup=from_dockerfile(recipe))
    images, at_once = await asyncio.gather(workspaces.provide(given), workspaces.provide(given))
    assert images == at_once
    yield given, images
    async with docker() as client:
        await client.images.delete(images.agent, force=True)


async def test_an_image_is_built_once_with_no_network_and_moves_by_its_id(workspaces, built):
    given, images = built
    assert await workspaces.provide(given) == images
    saved = [chunk async for chunk in workspaces.images.save(images.agent)]
    async with docker() as client:
        await client.images.delete(images.agent, force=True)
    assert not await workspaces.images.has(images.agent)

    async def chunks():
        for chunk in saved:
            yield chunk

    await workspaces.images.load(images.agent, chunks())
    async with workspaces.open(given, images) as workspace:
        assert (await workspace.run("cat /net")).text == "lo\n"


async def test_a_build_cannot_be_named_or_built_upon(workspaces, built):
    image = built[1].agent
    async with docker() as client:
        [tag] = (await client.images.inspect(image))["RepoTags"]
        await client.images.tag(image, alias := f"alias-{secrets.token_hex(4)}")
    for name in (tag, alias, image, image[7:], image[7:15]):
        for setup in (
            Setup(name),
            from_dockerfile(f"ARG BASE={name}\nFROM $BASE"),
            from_dockerfile(f"FROM runstone-shell\ncopy \\\n --from={name} /net /"),
        ):
            with pytest.raises(BadImage, match="a build of Runstone's"):
                await workspaces.images.provide(setup)


@pytest.mark.parametrize(
    ("recipe", "said"),
    [
        ("FROM runstone-shell\nRUN echo the cause; false", r"\nthe cause(?![\s\S]*build_network)"),
        ("FROM runstone-shell\nRUN bash -c 'echo > /dev/tcp/127.0.0.1/9'", "(?s)refused.*build_network"),
        ("FROM runstone-shell\nADD $ADDRESS /", "ADD that may download"),
        ("FROM scratch\nCOPY Dockerfile /", "no shell"),
        ("FROM runstone-shell\nUSER nobody-at-all", "nobody-at-all"),
    ],
)
async def test_a_bad_image_says_why_and_spoils_no_other(workspaces, recipe, said):
    with pytest.raises(BadImage, match=said):
        async with working_on(workspaces, assignment(setup=from_dockerfile(recipe))):
            pass
    assert (await graded(workspaces, assignment(), "echo 42 >answer")).reward == 1


async def test_what_a_base_image_adds_to_a_build_is_held_to_the_same_rules(workspaces, built):
    reached = []
    listener = await asyncio.start_server(lambda _, writer: reached.append(writer.close()), "127.0.0.1", 0)
    triggers = {
        f"ADD http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/file /": "ADD that may download",
        f"COPY --from={built[1].agent} /net /": "a build of Runstone's",
    }
    await workspaces.provide(assignment())
    async with listener, docker() as client:
        for trigger, said in triggers.items():
            context = await build_context(files({"Dockerfile": f"FROM runstone-shell\nONBUILD {trigger}"}))
            base = f"base-{secrets.token_hex(4)}"
            await client.images.build(fileobj=context, encoding="identity", tag=base)
            try:
                with pytest.raises(BadImage, match=said):
                    await workspaces.images.provide(from_dockerfile(f"FROM {base}"))
            finally:
                await client.images.delete(base, force=True)
                assert not reached


def test_a_dockerfiles_base_images_leave_out_its_own_stages():
    recipe = """# a comment
        ARG VERSION="3.12"
        FROM --platform=linux/amd64 python:${VERSION}-slim AS Build
        RUN echo "a <<b" && echo $((1 << 2))
        FROM Build
        COPY --from=0 /a /a
        COPY --from=example.org/tools/uv:0.9 /uv /bin/"""
    assert base_images(recipe) == ["python:3.12-slim", "example.org/tools/uv:0.9"]


@pytest.mark.parametrize("line", ["RUN --mount=type=cache,target=/x true", "RUN cat <<'END' >/file\nx\nEND"])
def test_what_needs_buildkit_is_refused_by_name(line):
    with pytest.raises(ValueError, match="BuildKit"):
        base_images(f"FROM a\n{line}")


def test_an_add_of_an_address_counts_as_a_download():
    assert downloads("FROM a\nadd --chown=1:1 \\\n https://example.invalid/file /")
    assert not downloads("FROM a\nADD --chown=1:1 archive.tar /")
