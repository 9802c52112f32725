"""The folder that holds a deployment's settings, embedded database and signing key."""

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("RUNSTONE_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("runstone")
