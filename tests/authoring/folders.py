"""Files for tests to read, and the command that reads them."""

import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor

from runstone.cli.main import main
from runstone.engine.domain.generation import Reply
from runstone.engine.judging.step import Evaluator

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


def parquet(*rows, compression="snappy", features=None):
    from arro3.io import infer_json_schema, read_json, write_parquet

    text, file = lines(*rows).encode(), io.BytesIO()
    schema = infer_json_schema(io.BytesIO(text))
    if features:
        schema = schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    write_parquet(read_json(io.BytesIO(text), schema), file, compression=compression)
    return file.getvalue()


def asked(quiz, index=0):
    return "\n".join(message.content for message in Evaluator(quiz).messages([quiz.cases[index]]))


def passes(quiz, reply, index=0):
    evaluator, case = Evaluator(quiz), quiz.cases[index]
    judging = evaluator.judge(case, evaluator.read(Reply(reply), [case]), None)
    # The tests' own event loop is left alone.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, judging).result()[0].passed
