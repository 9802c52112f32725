"""`python -m ops.faults`"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import cyclopts

from ops.faults.suite import open_suite
from runstone.engine.settings import WorkerSettings

ROUND_FAULTS = 50


async def main(*, faults: int = 200, seed: int = 1, workers: int = 3) -> int:
    """Run episodes while killing their processes, under the default lease. Exits 1 if a check fails."""
    folder = Path(tempfile.mkdtemp(prefix="runstone-faults-"))
    print(f"The processes' log is {folder}/processes.log. It is kept if a check fails.", file=sys.stderr)
    problems: list[str] = []
    lease = WorkerSettings().lease_seconds
    async with open_suite(folder, seed=seed, lease=lease, workers=max(workers, 2)) as suite:
        while not problems and (left := faults - suite.injector.counts.total()) > 0:
            problems = await suite.round(min(left, ROUND_FAULTS))
            print(f"{suite.injector.counts.total()} faults, {len(problems)} problems", file=sys.stderr)
    print(json.dumps({"seed": seed, **suite.figures(), "problems": problems}, indent=2))
    if not problems:
        shutil.rmtree(folder)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(cyclopts.run(main))
