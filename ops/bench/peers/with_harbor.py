# mypy: ignore-errors
"""Harbor's own agent, Terminus 2, with no recording of the terminal, and containers that stop at once."""

import json
import os
import subprocess
import sys
from pathlib import Path

folder, url, at_once = sys.argv[1:]
Path("offline.yaml").write_text(
    json.dumps({"services": {"main": {"network_mode": "none", "stop_grace_period": "0s"}}})
)
limits = {"max_input_tokens": 1_000_000, "max_output_tokens": 10_000}
prices = {"input_cost_per_token": 0, "output_cost_per_token": 0}
of_the_agent = {
    "api_base": url,
    "record_terminal_session": "false",
    "model_info": json.dumps(limits | prices),
}
subprocess.run(
    [
        *(Path(sys.executable).with_name("harbor"), "run", "--quiet", "--yes", "--path", folder),
        *("--agent", "terminus-2", "--model", "openai/typing-agent", "--n-concurrent", at_once),
        *("--jobs-dir", "jobs", "--extra-docker-compose", Path("offline.yaml").resolve()),
        *(word for name, value in of_the_agent.items() for word in ("--ak", f"{name}={value}")),
    ],
    # Otherwise it reports its use, and fetches a price list.
    env=os.environ
    | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENAI_API_KEY": "unused"},
    stdout=sys.stderr,
    check=True,
)
results = [json.loads(file.read_text()) for file in Path("jobs").glob("*/*/result.json")]
for result in results:
    if result["exception_info"]:
        sys.exit(result["exception_info"]["exception_message"])
print(sum(result["verifier_result"]["rewards"]["reward"] == 1 for result in results))
