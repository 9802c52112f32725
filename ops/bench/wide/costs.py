"""What a step cost at 1x and at 10x, and whether that grew faster than its job."""

from dataclasses import dataclass

from ops.bench.bench import duration, megabytes

COLUMNS = (
    *("Step", "Job grows", "Time", "CPU", "Server's peak", "Command's peak", "Stored"),
    *("Others wait", "Faster than its job"),
)
SAME, TENFOLD = 1, 10
# Growth is flagged when it is this many times the job's, and also more than noise.
SLACK = 1.5
NOISE = {"time": 0.05, "CPU": 0.05, "server memory": 20e6, "command memory": 20e6, "storage": 2e6}


@dataclass(frozen=True)
class Cost:
    """`grows` is how much larger the step's job is at 10x. The server's peak is `idle` plus `server`.

    `cpu` is the server's, PostgreSQL's and the command's, without the model's or the containers'.
    `wait` is the longest that another client's small request took meanwhile.
    """

    grows: int
    seconds: float
    cpu: float = 0
    idle: int = 0
    server: int = 0
    command: int = 0
    stored: int = 0
    wait: float = 0

    def figures(self) -> tuple[float, ...]:
        return self.seconds, self.cpu, self.server, self.command, self.stored


def outgrown(small: Cost, large: Cost) -> list[str]:
    pairs = zip(NOISE.items(), small.figures(), large.figures(), strict=True)
    return [what for (what, noise), one, ten in pairs if ten > max(one, 0) * large.grows * SLACK + noise]


def cells(*costs: Cost) -> list[str]:
    """From "Time" to "Others wait". A figure that none of the costs has is left blank."""
    figures = (
        (duration, [cost.seconds for cost in costs]),
        (duration, [cost.cpu for cost in costs]),
        (megabytes, [cost.idle + cost.server for cost in costs]),
        (megabytes, [cost.command for cost in costs]),
        (megabytes, [cost.stored for cost in costs]),
        (duration, [cost.wait for cost in costs]),
    )
    return [" → ".join(map(shown, values)) if any(values) else "" for shown, values in figures]
