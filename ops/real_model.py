"""Run a real model both ways, and check how each run is labelled and ranked.

    python -m ops.real_model

Needs micromamba. Ollama and the model are fetched once, into the user's cache folder.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

OLLAMA_PACKAGE = "ollama=0.24.0=cpu*"
WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
TAG = "smollm2:135m"
SLUG = "capitals"
CACHE = platformdirs.user_cache_path("runstone-real-model")
OLLAMA = CACHE / "tools/bin/ollama"

CHATML = '''
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''
CHALLENGE = f"""
slug = "{SLUG}"
title = "Capitals"
instructions = "Answer in one sentence."
cases = "cases.jsonl"
allow_local_execution = true

[blueprint]
sandbox_type = "none"

[judge]
type = "contains"
"""
CASES = [("France", "Paris", "public"), ("Japan", "Tokyo", "public"), ("Italy", "Rome", "private")]


def install() -> None:
    if not OLLAMA.exists():
        if not shutil.which("micromamba"):
            sys.exit("This check installs Ollama with micromamba, which is not on the PATH.")
        channel = ("--override-channels", "-c", "conda-forge")
        call("micromamba", "create", "-y", "-q", "-p", CACHE / "tools", *channel, OLLAMA_PACKAGE)
    if not (CACHE / "Modelfile").exists():
        hf = (sys.executable, "-m", "uv", "tool", "run", "--from", "huggingface_hub", "hf")
        files = ("--include", "*.json", "--include", "model.safetensors", "--exclude", "onnx/*")
        call(*hf, "download", WEIGHTS, *files, "--local-dir", CACHE / "weights")
        (CACHE / "Modelfile").write_text("FROM ./weights" + CHATML)


@contextmanager
def ollama(scratch: Path) -> Iterator[dict[str, str]]:
    """Yield an environment whose OLLAMA_HOST is a private Ollama that has the model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        origin = f"http://127.0.0.1:{free.getsockname()[1]}"
    environ = {
        name: value for name, value in os.environ.items() if not name.startswith(("RUNSTONE_", "OLLAMA_"))
    }
    environ["OLLAMA_HOST"] = origin
    own = environ | {"HOME": str(scratch), "OLLAMA_MODELS": str(CACHE / "models"), "OLLAMA_NO_CLOUD": "1"}
    with (CACHE / "ollama.log").open("w") as log:
        server = subprocess.Popen([OLLAMA, "serve"], env=own, stdout=log, stderr=log)
    try:
        if TAG not in {model["name"] for model in models_at(origin, server)}:
            call(OLLAMA, "create", TAG, "-f", CACHE / "Modelfile", env=own)
        yield environ
    finally:
        server.terminate()
        server.wait()


def models_at(origin: str, server: subprocess.Popen[bytes]) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{origin}/api/tags", timeout=5) as response:
            return json.load(response)["models"]
        time.sleep(0.2)
    sys.exit(f"Ollama did not start: see {CACHE / 'ollama.log'}.")


def call(*command: str | Path, env: dict[str, str] | None = None) -> bytes:
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}.\n{done.stdout.decode()}")
    return done.stdout


def write_challenge(folder: Path) -> Path:
    folder.mkdir()
    (folder / "challenge.toml").write_text(CHALLENGE)
    cases = (
        {"id": land, "prompt": f"What is the capital of {land}?", "expected": city, "visibility": visibility}
        for land, city, visibility in CASES
    )
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    return folder


def run_both_ways(scratch: Path, environ: dict[str, str]) -> bool:
    def runstone(*words: str | Path) -> Any:
        home = {"RUNSTONE_HOME": str(scratch / "home")}
        return json.loads(call(sys.executable, "-m", "runstone.cli", *words, "--json", env=environ | home))

    def facts(episode: Any) -> tuple[object, ...]:
        labels = (episode[name] for name in ("status", "provenance_level", "evaluation_scope"))
        return (*labels, episode["counts"]["total"])

    def board(name: str) -> list[tuple[object, ...]]:
        rows = runstone("leaderboard", SLUG, "--board", name)["items"]
        return [(row["model"], row["score"], row["attempts"]) for row in rows]

    model = f"ollama:{TAG}"
    flags = ("--model", model, "--max-tokens", "16", "--temperature", "0", "--context-tokens", "512")
    runstone("challenge", "publish", write_challenge(scratch / SLUG))
    platform = runstone("episode", "start", SLUG, *flags)
    own = runstone("challenge", "run", SLUG, *flags)
    checks = {
        "platform run": (facts(platform), ("completed", "platform_verified", "full_suite", 3)),
        "own-machine run": (facts(own), ("completed", "self_reported", "public_suite", 2)),
        "trusted board": (board("trusted"), [(model, platform["score"], 1)]),
        "self-reported board": (board("self_reported"), [(model, own["score"], 1)]),
    }
    for name, (found, wanted) in checks.items():
        print(f"ok      {name}: {found}" if found == wanted else f"FAILED  {name}: {found}, not {wanted}")
    return all(found == wanted for found, wanted in checks.values())


def main() -> int:
    install()
    with tempfile.TemporaryDirectory() as scratch, ollama(Path(scratch)) as environ:
        return 0 if run_both_ways(Path(scratch), environ) else 1


if __name__ == "__main__":
    sys.exit(main())
