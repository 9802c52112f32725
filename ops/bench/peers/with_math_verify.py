# mypy: ignore-errors
"""Math-Verify with its defaults, on labelled replies."""

import json
import sys
from pathlib import Path

from math_verify import parse, verify

rows = json.loads(Path(sys.argv[1]).read_text())
passes = {row["id"]: verify(parse(f"${row['expected']}$"), parse(row["reply"])) for row in rows}
print(json.dumps({"Math-Verify": passes}))
