"""What a row asks: its question with any context, or its chat."""

from runstone.engine.authoring.case_fields import chat_in, tags_in, tools_in, visibility_in
from runstone.engine.authoring.cells import as_json, as_text, unpacked
from runstone.engine.authoring.importing.columns import Columns, filled, placeholders
from runstone.engine.authoring.rows import FileRow, text_in
from runstone.engine.domain.case import Case
from runstone.engine.domain.generation import Message
from runstone.engine.errors import InvalidInput


def asked_in(row: FileRow, number: int, columns: Columns, tags: dict[str, str]) -> Case:
    """The row as a case that expects nothing yet. `tags` maps each tag's name to its column."""
    parts = columns.parts
    chat = list(_chat(row, columns))
    question = _question(row, columns)
    if len(chat) == 1 and not question:
        # A chat with no user's turn, as OpenAI Evals has, is one that most providers refuse.
        question = chat.pop().content
    elif chat and not question and all(turn.role == "system" for turn in chat):
        chat[-1] = Message("user", chat[-1].content)
    if system := text_in(row, parts.get("system")):
        chat.insert(0, Message("system", system))
    own_tags = unpacked(row.fields.get(parts.get("tags", "")))
    return Case(
        id=(text_in(row, parts["id"]) or "") if "id" in parts else str(number),
        prompt=question or None,
        input=_text(row, parts.get("input")),
        check=text_in(row, parts.get("check")),
        visibility=visibility_in(row, parts.get("visibility")) or "private",
        messages=tuple(turn for turn in chat if turn.content.strip()),
        tools=tools_in(row.fields[parts["tools"]]) if parts.get("tools") in row.fields else (),
        tags=(tags_in(own_tags) if isinstance(own_tags, dict) else {})
        | {name: text for name, column in tags.items() if (text := (text_in(row, column) or "").strip())},
    )


def _chat(row: FileRow, columns: Columns) -> tuple[Message, ...]:
    chats = (chat_in(row.fields.get(columns.parts.get(part, ""))) for part in ("messages", "prompt", "input"))
    return tuple(turn for chat in chats for turn in chat or ())


def _question(row: FileRow, columns: Columns) -> str:
    if columns.template:
        values = {name: _shown(row, name) for name in placeholders(columns.template)}
        question = filled(columns.template, values)
    else:
        question = _text(row, columns.parts.get("prompt")) or ""
        others = [columns.parts.get(part, "") for part in ("prompt", "input", "messages")]
        if "prompt" in columns.parts and not any(str(row.fields.get(name, "")).strip() for name in others):
            raise InvalidInput(f"{columns.parts['prompt']} is empty")
    before = [_shown(row, name).strip("\n") for name in (*columns.contexts, "__prefix")]
    unit = _shown(row, "unit") if "unit" in columns.parts else ""
    after = [
        _shown(row, "__suffix"),
        unit and f"Give the answer in this unit, without writing the unit: {unit}",
    ]
    return "\n\n".join(text for text in (*before, question, *after) if text.strip())


def _text(row: FileRow, column: str | None) -> str | None:
    return None if chat_in(row.fields.get(column or "")) else text_in(row, column)


def _shown(row: FileRow, column: str) -> str:
    value = row.fields.get(column, "")
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return as_json(value) if isinstance(value, list | dict | bytes) else as_text(value, column)
