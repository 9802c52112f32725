"""Files for tests to read, and the command that reads them."""

import json

from runstone.cli.main import main

MANIFEST = 'slug = "quiz"\ntitle = "Quiz"\n\n[judge]\ntype = "exact"\n'


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def command(monkeypatch, capsys, *arguments):
    """The exit code, and what `runstone challenge ...` printed."""
    monkeypatch.setattr("sys.argv", ["runstone", "challenge", *map(str, arguments)])
    code = main()
    printed = capsys.readouterr()
    return code, json.loads(printed.out) if "--json" in arguments else printed.out + printed.err
