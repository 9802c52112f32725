# mypy: ignore-errors
"""The program that evalplus's sanitizer finds in each reply, given the function's name and no thinking."""

import json
import re
import sys
from pathlib import Path

from evalplus.sanitize import sanitize

rows = json.loads(Path(sys.argv[1]).read_text())
programs = {
    row["id"]: sanitize(
        row["reply"].rpartition("</think>")[2], re.search(r"(\w+)\(\*args\)\n", row["check"])[1]
    )
    for row in rows
}
print(json.dumps({"evalplus's sanitizer": programs}))
