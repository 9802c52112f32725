from tests.harness.conftest import folder

__all__ = ["folder"]
