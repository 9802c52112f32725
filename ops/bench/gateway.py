"""python -m ops.bench.gateway [--quick] [--litellm PROGRAM]

What the recording gateway adds to a call, and how many it carries, beside LiteLLM's proxy. The same caller
and the same loopback model serve all three ways. Runstone syncs each call to disk; LiteLLM stores nothing.
"""

import argparse
import contextlib
import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import urllib3

from ops.bench import peers
from ops.bench.bench import Bench, duration
from ops.bench.commands import environment, expect, run
from ops.bench.deployment import new_home, wait_until
from ops.bench.model import CONCURRENCY, Model, loopback_model

Figures = dict[str, float]

CALLER = Path(__file__).with_name("gateway_caller.py")
_KEY = "sk-benchmark"


def through_runstone(model: Model, caller: str) -> Figures:
    with new_home(model) as home:
        record = home.command("run", "--model", "lab:echo", "--command", caller, "--json").json
        figures: Figures = json.loads((home.folder / record["stdout_log"]).read_text())
    expect("The calls on record", len(record["calls"]), figures["calls"])
    return figures


def through(base_url: str, caller: str) -> Figures:
    figures: Figures = run("sh", "-c", caller, env={"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": _KEY}).json
    return figures


@contextlib.contextmanager
def litellm_proxy(program: Path, model: Model) -> Iterator[str]:
    """One process, as Runstone's gateway is, with no database."""
    upstream = {"model": "openai/echo", "api_base": model.url, "api_key": _KEY}
    config = {
        "model_list": [{"model_name": "echo", "litellm_params": upstream}],
        "general_settings": {"master_key": _KEY},
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config))
        command = [str(program), "--config", "config.yaml", "--host", "127.0.0.1", "--port", port]
        env = environment({"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"})
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as proxy:
            try:
                wait_until(lambda: _answers(f"http://127.0.0.1:{port}/health/liveliness"), every=0.25)
                yield f"http://127.0.0.1:{port}/v1"
            finally:
                proxy.terminate()


def _answers(url: str) -> bool:
    with contextlib.suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", url, retries=False).status == 200
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Only show that it runs.")
    parser.add_argument("--litellm", type=Path, help="The default is installed in .venv-peers-litellm.")
    options = parser.parse_args()
    bench = Bench(Path(), quick=options.quick)
    program = options.litellm or peers.litellm()
    caller = f"{sys.executable} -P {CALLER} {bench.size(300, 10)} {bench.size(2000, 40)} {CONCURRENCY}"
    with loopback_model() as model:
        direct, ours = through(model.url, caller), through_runstone(model, caller)
        with litellm_proxy(program, model) as base_url:
            theirs = through(base_url, caller)
        expect("The model's calls", model.take_calls(), 3 * direct["calls"])
    for form in ("plain", "streamed"):
        added, peer = (figures[f"{form}_seconds"] - direct[f"{form}_seconds"] for figures in (ours, theirs))
        shown = duration(added), "LiteLLM", duration(peer)
        bench.compare(f"Time added to a {form} call", shown, peer / max(added, 1e-6), at_least=3)
        carried, peer = ours[f"{form}_rate"], theirs[f"{form}_rate"]
        shown = f"{carried:,.0f}", "LiteLLM", f"{peer:,.0f}"
        bench.compare(f"Calls a second, {form}, {CONCURRENCY} at once", shown, carried / peer, at_least=3)


if __name__ == "__main__":
    main()
