"""What a harness is told of its task."""

import msgspec

from runstone.engine.catalog.assignment import Assignment
from runstone.engine.domain.generation import Message
from runstone.engine.judging.judges.reward import for_a_harness
from runstone.sandbox.workspace.archives import folder
from runstone.sandbox.workspace.task import BRIEF_FOLDER, TaskFile

ANSWER_PATH = f"{BRIEF_FOLDER}/answer.txt"

_INSTRUCTION_PATH = f"{BRIEF_FOLDER}/instruction.md"
_REQUEST_PATH = f"{BRIEF_FOLDER}/request.json"
# A harness reads this, so a change of wording changes what is measured.
_HOW_TO_CALL = 'To call any of these functions, answer with only a JSON list of {"name", "arguments"}:'


def brief_for(assignment: Assignment, draw: int) -> tuple[list[TaskFile], dict[str, str]]:
    """The files to put in the workspace, and the variables that name them."""
    request, has_workspace = assignment.request(draw), assignment.spec.has_workspace
    messages = [
        msgspec.structs.replace(each, content=for_a_harness(each.content)) for each in request.messages
    ]
    parts = _as_paragraphs(messages)
    if request.tools:
        parts += [_HOW_TO_CALL, msgspec.json.encode([tool.function for tool in request.tools]).decode()]
    files = [
        folder(BRIEF_FOLDER, 0o777),
        TaskFile(_INSTRUCTION_PATH, "\n\n".join(parts).encode()),
        TaskFile(_REQUEST_PATH, msgspec.json.encode({"messages": messages, "tools": request.tools})),
    ]
    variables = {"RUNSTONE_INSTRUCTION": _INSTRUCTION_PATH, "RUNSTONE_REQUEST": _REQUEST_PATH}
    return files, variables if has_workspace else variables | {"RUNSTONE_ANSWER": ANSWER_PATH}


def _as_paragraphs(messages: list[Message]) -> list[str]:
    """Only a chat needs to say who spoke."""
    if sum(message.role != "system" for message in messages) <= 1:
        return [message.content for message in messages]
    return [
        f"{each.role.capitalize()}: {each.content}"
        + "".join(f"\n{call.name}({call.arguments})" for call in each.tool_calls)
        for each in messages
    ]
