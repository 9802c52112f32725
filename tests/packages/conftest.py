import os

import pytest

from runstone.sandbox.images import packages
from runstone.sandbox.packages import store
from tests.packages.support import Index


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """As an operator would name it. Wheels and their images are kept in a folder of the module's own."""
    folder, cache = tmp_path_factory.mktemp("index"), tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            patch.delenv(name)
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("PIP_FIND_LINKS", str(folder))
        for module in (store, packages):
            patch.setattr(module, "user_cache_path", lambda _: cache)
        yield Index(folder)
