"""Proof, at every start, that containers run programs and confine them."""

from runstone.sandbox.python.container import Container
from runstone.sandbox.python.profile import Execution, SandboxFailure

# Run twice in one container: the second run finds out whether the first was wiped.
_PROBE = b"""
import _socket, os

def refused(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True

status = dict(line.split(":", 1) for line in open("/proc/self/status"))
mounts = dict(line.split()[1:4:2] for line in open("/proc/self/mounts"))
controls = {
    "an unprivileged user": os.getuid() != 0 and int(status["CapEff"], 16) == 0,
    "a read-only root": "ro" in mounts["/"].split(","),
    "no network": refused(_socket.socket),
    "a hidden supervisor": refused(open, "/proc/1/fd/1", "w"),
    "a fresh filesystem": os.listdir("/tmp") + os.listdir("/dev/shm") == ["main.py"],
}
for folder in ("/tmp", "/dev/shm"):
    open(folder + "/left", "w").close()
print(", ".join(name for name, holds in controls.items() if not holds) or input(), end="")
"""
_ECHO = b"confined"


async def self_test(container: Container) -> None:
    for _ in range(2):
        outcome = await container.run(Execution(_PROBE, _ECHO, timeout_seconds=30))
        if outcome.status != "completed":
            said = outcome.stderr.decode(errors="replace").strip()[-500:]
            raise SandboxFailure(f"A test program ended with the status {outcome.status}. {said}")
        if outcome.stdout != _ECHO:
            raise SandboxFailure(f"Programs would run without: {outcome.stdout.decode(errors='replace')}.")
