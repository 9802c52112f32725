"""Reading the reward that a task's tests wrote."""

import json
import math

MAX_REWARD_BYTES = 100_000
# In the order that they are looked for.
REWARD_FILES = ("reward.json", "reward.txt")


def read_reward(name: str, content: bytes) -> tuple[float, dict[str, float]]:
    """The value called "reward", or else the mean of all; and each by its name. Raises ValueError."""
    text = content.decode("utf-8-sig", errors="replace").strip()
    if not text:
        raise ValueError(f"{name} is empty")
    try:
        given = json.loads(text) if name.endswith(".json") else float(text)
        named = given if isinstance(given, dict) else {"reward": given}
        if not named or not all(isinstance(v, int | float) and math.isfinite(v) for v in named.values()):
            raise ValueError
    except (ValueError, RecursionError, OverflowError):
        wanted = "a number, or an object of numbers" if name.endswith(".json") else "a number"
        raise ValueError(f"{name} holds {text[:100]!r}, which is not {wanted}") from None
    rewards = {key.encode(errors="replace").decode(): float(value) for key, value in named.items()}
    counted = {"reward": rewards["reward"]} if "reward" in rewards else rewards
    for key, value in counted.items():
        if not 0 <= value <= 1:
            raise ValueError(f"{name} gives {value:g} for {key[:100]!r}, which is not from 0 to 1")
    return math.fsum(counted.values()) / len(counted), rewards
