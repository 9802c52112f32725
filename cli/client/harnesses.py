"""Publishing and reading harnesses."""

from collections.abc import Iterator

from runstone.cli.client.transport import Topic, segment
from runstone.engine.domain.events import HarnessRef
from runstone.sandbox.harness.source import HarnessSource


class Harnesses(Topic):
    def publish(self, source: HarnessSource) -> HarnessRef:
        return self._http.post("/api/harnesses", HarnessRef, source)

    def list(self, *, owner: str | None = None) -> Iterator[HarnessRef]:
        return self._http.items("/api/harnesses", HarnessRef, {"owner": owner})

    def source(self, owner: str, name: str) -> HarnessSource:
        """`name` may end in @VERSION."""
        return self._http.get(f"/api/harnesses/{segment(owner)}/{segment(name)}", HarnessSource)
