"""An example request for each route, as a shell command."""

import json
import re
import shlex
from typing import Any

from runstone.api.access import CSRF_HEADER, SESSION_COOKIE

_RUN = {"challenge": "sums", "model": "ollama:llama3.2"}

# By the name of the body's shape. A word in capitals stands for a value of the caller's.
BODIES: dict[str, dict[str, Any]] = {
    "Acceptance": {"token": "TOKEN", "password": "YOUR_NEW_PASSWORD"},
    "Answer": {"claim_id": "CLAIM_ID", "answer": "4"},
    "Cancellation": {"force": False},
    "Challenge": {
        "slug": "sums",
        "title": "Sums",
        "allow_local_execution": True,
        "judge": {"type": "numeric"},
        "cases": [{"id": "first", "prompt": "What is 2 + 2?", "expected": "4", "visibility": "public"}],
    },
    "Credentials": {"user": "YOUR_NAME", "password": "YOUR_PASSWORD"},
    "Disqualification": {"reason": "The skill holds the answers."},
    "KeyRotation": {"after_loss": False},
    "NewBinding": {"challenge": "sums", "version": 1},
    "NewEnvironment": {"name": "pinned", "description": "What the nightly runs use."},
    "NewEnvironmentRun": _RUN | {"environment": "pinned"},
    "NewRegrade": {"confirm_judge_calls": False},
    "NewEnvironmentVersion": {"model_only": True},
    "NewEpisode": _RUN | {"settings": {"temperature": 0}, "repeats": 3},
    "NewErasure": {"position": 42, "reason": "It holds personal data."},
    "NewInvitation": {"user": "THEIR_NAME"},
    "NewKey": {"scopes": ["read:episodes"], "label": "nightly"},
    "NewRebuild": {"names": ["leaderboard"], "dry_run": True},
    "NewRollback": {"names": ["leaderboard"]},
    "NewRun": {"challenge": "sums", "provider": "ollama", "model": "llama3.2"},
    "NewSubmission": {"url": "https://example.org/my-solution", "title": "My solution"},
    "NewSuiteRun": {"challenges": ["sums"], "models": [_RUN["model"]], "name": "nightly"},
    "PasswordChange": {"current_password": "YOUR_PASSWORD", "new_password": "YOUR_NEW_PASSWORD"},
    "Rejudging": {"judge": {"type": "numeric", "float_absolute_tolerance": 0.01}},
    "Resumption": {"max_cost_usd": 5},
    "HarnessSource": {"name": "echo", "command": "echo 4 > $RUNSTONE_ANSWER"},
    "SkillText": {"name": "terse", "instructions": "Answer with the number alone."},
}


def as_curl(method: str, path: str, operation: dict[str, Any]) -> str:
    """`operation` is from the OpenAPI schema. The command reads RUNSTONE_URL and RUNSTONE_API_KEY."""
    address = re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), path)
    needed = [
        each for each in operation.get("parameters", ()) if each["in"] == "query" and each.get("required")
    ]
    query = "&".join(f"{each['name']}={each['name'].upper()}" for each in needed)
    verb = "" if method == "get" else f" -X {method.upper()}"
    lines = [f'curl{verb} "$RUNSTONE_URL{address}{"?" if query else ""}{query}"']
    ways_in = {scheme for way in operation["security"] for scheme in way}
    if "key" in ways_in:
        lines.append('-H "x-api-key: $RUNSTONE_API_KEY"')
    elif ways_in:
        lines.append(f"-b {SESSION_COOKIE}=YOUR_SESSION -H '{CSRF_HEADER}: YOUR_CSRF_TOKEN'")
    if body := operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example"):
        lines.append(f"-H 'content-type: application/json' -d {shlex.quote(json.dumps(body))}")
    return " \\\n  ".join(lines)
