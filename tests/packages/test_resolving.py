import functools
import threading
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from runstone.sandbox.packages.requirements import in_normal_spelling, requirement_fault
from runstone.sandbox.packages.store import fetch, require_fit, resolve
from runstone.sandbox.packages.target import Target, like_this_host
from runstone.sandbox.packages.wheel import PackagesUnavailable, Wheel
from tests.packages.support import Index

HERE = like_this_host()


@pytest.mark.parametrize(
    "text",
    [
        *("", "-e .", "--index-url=http://127.0.0.1/", "a --no-binary a", "./a", "/a", "a.tar.gz", "a.whl"),
        *("a @ file:///a.whl", "git+file:///a", "a\nb", "a===1.zip", "${HOME}", "a" * 501, "a 1.0"),
    ],
)
def test_only_a_name_with_versions_is_a_requirement(text):
    assert requirement_fault(text)


def test_requirements_have_one_spelling():
    given = ("Scikit_Learn >= 1.0", " numpy[x]<3,>=2", "scikit-learn>=1.0")
    assert in_normal_spelling(given) == ("numpy[x]<3,>=2", "scikit-learn>=1.0")


async def test_the_newest_wheels_are_chosen_for_the_sandboxs_python_and_not_for_ours(index, tmp_path):
    index.add("top", "1.0")
    needs = ["new; python_version >= '3.40'", "old; python_version < '3.40'"]
    top = index.add("top", "2.0", requires=needs)
    index.add_source("top", "3.0", tmp_path / "built")
    index.add("new", "1.0", tag="cp340-cp340-manylinux2014_aarch64")
    wheels = await resolve(["top", "absent; sys_platform == 'win32'"], Target("3.40.0", "aarch64", 36))
    assert [wheel.release for wheel in wheels] == ["new 1.0", "top 2.0"]
    assert wheels[1] == Wheel(top.name, sha256(top.read_bytes()).hexdigest())
    with pytest.raises(PackagesUnavailable, match=r"new-1\.0.* is not for this sandbox"):
        require_fit(wheels, HERE)


async def test_nothing_is_built_even_where_a_wheel_asks_for_it_by_url(index, tmp_path):
    source = index.add_source("unbuilt", "1.0", tmp_path / "built")
    index.add("sly", "1.0", requires=[f"unbuilt @ {source.as_uri()}"])
    with pytest.raises(PackagesUnavailable, match=r"nothing is built from source.*unbuilt"):
        await resolve(["unbuilt"], HERE)
    with pytest.raises(PackagesUnavailable, match="asks for unbuilt by URL"):
        await resolve(["sly"], HERE)
    assert not (tmp_path / "built").exists()


async def test_a_misspelt_extra_is_refused(index):
    index.add("optional", "1.0", extras=["more_speed"])
    with pytest.raises(PackagesUnavailable, match=r"optional 1\.0 has no extra sped\. It has more-speed\."):
        await resolve(["optional[More-Speed,sped]"], HERE)


async def test_a_conflict_is_explained(index):
    index.add("needy", "1.0", requires=["base<2"])
    index.add("base", "1.0")
    index.add("base", "2.0")
    with pytest.raises(PackagesUnavailable, match=r"needy 1\.0 depends on base<2"):
        await resolve(["needy", "base>=2"], HERE)


async def test_the_recorded_file_is_fetched_from_the_operators_index_and_no_other(
    index, tmp_path, monkeypatch
):
    (tmp_path / "served").mkdir()
    served = Index(tmp_path / "served")
    recorded = served.add("served", "1.0", "x = 1")
    wheels = (Wheel(recorded.name, sha256(content := recorded.read_bytes()).hexdigest()),)
    served.add("served", "1.0", "x = 2")
    served.add("served", "2.0")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            with pytest.raises(PackagesUnavailable, match=r"other contents under that name: served==1\.0"):
                await fetch(wheels, HERE)
            recorded.write_bytes(content)
            await fetch(wheels, HERE)
        finally:
            server.shutdown()
    (kept,) = await fetch(wheels, HERE)
    assert kept.read_bytes() == content


@pytest.mark.parametrize(
    "wheel",
    [
        Wheel("../a-1-py3-none-any.whl", "0" * 64),
        Wheel("a-1-py3-none-any.whl", "0" * 64 + "\n--index-url x"),
        Wheel("a.whl", "0" * 64),
    ],
)
def test_a_malformed_record_is_refused(wheel):
    with pytest.raises(PackagesUnavailable, match="malformed"):
        require_fit((wheel,), HERE)
