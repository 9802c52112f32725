import pytest

from runstone.sandbox.images.docker import provide_image
from runstone.sandbox.packages.store import resolve
from runstone.sandbox.packages.target import like_this_host
from runstone.sandbox.packages.wheel import PackagesUnavailable
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.settings import SandboxSettings
from tests.sandbox.conftest import engine  # noqa: F401
from tests.sandbox.support import new_installation, output_of, program

USES_THEM = """
import os, subprocess, sys, shapes, nested
assert os.path.exists(shapes.__cached__) and not os.access(shapes.__file__, os.W_OK)
assert hasattr(__import__("json"), "loads") and nested.LOADED_BY == os.getuid()
subprocess.run([sys.executable, "-c", "import shapes; print(shapes.SIDES)"])
"""


@pytest.fixture(scope="module")
async def wheels(index):
    files = {
        "shapes/__init__.py": "SIDES = 4\nclass Crooked(ValueError): pass\nclass Square: pass",
        "json.py": "",
        "shapes.pth": "more\nimport nested",
        "more/nested.py": "import os\nLOADED_BY = os.getuid()",
    }
    index.add("shapes", "1.0", files=files)
    return await resolve(["shapes"], like_this_host())


@pytest.mark.parametrize("backend", ["docker", "docker with a named image", "bubblewrap"])
async def test_programs_and_checks_import_them_and_other_sessions_cannot(wheels, backend, engine):  # noqa: F811
    image = (await provide_image(engine, None))[0] if "named" in backend else None
    settings = SandboxSettings(backend=backend.split()[0], image=image, slots=1)
    async with open_sandbox(settings, new_installation()) as sandbox:
        async with sandbox.session("with", wheels) as session:
            assert await output_of(session, USES_THEM) == "4"
            check = "import shapes\ntry: f()\nexcept shapes.Crooked as error: assert error.args == (4,)"
            check += "\nassert isinstance(made, shapes.Square)"
            source = "import shapes\nmade = shapes.Square()\ndef f(): raise shapes.Crooked(shapes.SIDES)"
            assert (await session.run(program(source, check=check))).check_reached_end
        async with sandbox.session("without") as session:
            assert b"No module named 'shapes'" in (await session.run(program("import shapes"))).stderr


async def test_packages_that_do_not_load_are_told_apart_from_a_broken_sandbox(index):
    index.add("numpy", "0.1", "print('noise')\nraise ImportError('libmissing.so is not here')")
    broken = await resolve(["numpy"], like_this_host())
    async with open_sandbox(SandboxSettings(backend="bubblewrap"), new_installation()) as sandbox:
        with pytest.raises(PackagesUnavailable, match=r"libmissing\.so is not here"):
            await sandbox.packages.stock(broken)
        assert await sandbox.healthy()
