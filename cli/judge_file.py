"""Reading the judge that a rejudging is to use."""

from pathlib import Path

import msgspec

from runstone.engine.authoring.files import read_named_text
from runstone.engine.domain.challenge import Judge
from runstone.engine.errors import InvalidInput


class _JudgeFile(msgspec.Struct):
    judge: Judge


def judge_in(path: Path) -> Judge:
    if path.is_dir() or path.name == "challenge.toml":
        from runstone.engine.authoring.folder import read_folder

        return read_folder(path if path.is_dir() else path.parent).judge
    try:
        table = msgspec.toml.decode(read_named_text(path))
        judge = msgspec.convert(table if "judge" in table else {"judge": table}, _JudgeFile).judge
    except msgspec.DecodeError as error:
        raise InvalidInput(f"{path}: {error}") from None
    if judge.own_program:
        return msgspec.structs.replace(judge, program=read_named_text(path.parent / judge.own_program))
    return judge
