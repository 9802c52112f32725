"""What the scripted models type in the example's workspaces."""

import json
from typing import Any

from runstone.engine.domain.generation import Reply, ToolCall

_COUNT = "grep {} service.txt | cut -d ' ' -f 3 | sort | uniq -c | sort -rn"
_SAVE = ' | while read -r n part; do echo "$part $n"; done | tee errors.txt'
_MEDIAN = """cat > stats.py <<'END'
def median(values: list[float]) -> float:
    if not values:
        raise ValueError("an empty list has no median")
    ordered = sorted(values)
    return {}
END"""
_ARCHIVE = 'for f in inbox/*; do y=archive/$(head -n 1 "$f" | cut -c 7-10); mkdir -p $y; {} "$f" $y; done'

# By a word of the task: a look around, the right command, and one that is nearly right.
_CHORES = {
    "service.txt": (
        "head -n 5 service.txt",
        _COUNT.format("'^[^ ]* ERROR '") + _SAVE,
        _COUNT.format("-E 'ERROR|WARN'") + _SAVE,
    ),
    "stats.py": (
        "cat stats.py",
        _MEDIAN.format("(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2"),
        _MEDIAN.format("ordered[len(values) // 2]"),
    ),
    "inbox": ("head -n 1 inbox/*", _ARCHIVE.format("mv"), _ARCHIVE.format("cp")),
}
_SLIPS = {"sloppy": ("stats.py",), "hasty": ("stats.py", "inbox", "service.txt")}


def next_turn(model: str, messages: list[dict[str, Any]]) -> Reply | None:
    """None where the task is no chore."""
    task = next(message["content"] for message in messages if message["role"] == "user")
    if (chore := next((word for word in _CHORES if f"/app/{word}" in task), None)) is None:
        return None
    look, right, nearly = _CHORES[chore]
    turns = [("First a look at what is there.", look)] * (model != "hasty")
    turns.append(("This should do it.", nearly if chore in _SLIPS.get(model, ()) else right))
    taken = sum(message["role"] == "assistant" for message in messages)
    if taken >= len(turns):
        return Reply("Done.")
    text, command = turns[taken]
    return Reply(text, tool_calls=(ToolCall(f"call_{taken}", "bash", json.dumps({"command": command})),))
