"""The Gemini API's generateContent."""

import re
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from runstone.engine.domain.generation import Message
from runstone.engine.providers.adapters.base import MADE_UP_ID, Adapter, Fields, arguments_object, chosen
from runstone.engine.providers.adapters.google_reader import ContentReader
from runstone.engine.providers.failure import Fault
from runstone.engine.providers.traits import Traits

# Gemini 2 takes a number of thinking tokens and no level. Only its Pro models go past 24,576.
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24_576, "xhigh": 32_768}
_TAKES_BUDGET = re.compile(r"gemini-2\.")
# Google's stand-in for the signature of a call that no Gemini model made.
_UNSIGNED = "skip_thought_signature_validator"


class GoogleAI(Adapter):
    """Gemini caches a repeated start of a prompt unasked."""

    protocol = "gemini"
    # v1beta serves all that v1 does, and the preview models too.
    probe_path = "/v1beta/models"

    @classmethod
    def headers(cls, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def path(self) -> str:
        method = "streamGenerateContent?alt=sse" if self.traits.streams else "generateContent"
        return f"/v1beta/models/{quote(self.model.removeprefix('models/'), safe='')}:{method}"

    def fields(self) -> Fields:
        settings, schema = self.request.settings, self.request.response_schema
        config = chosen(
            temperature=settings.temperature,
            topP=settings.top_p,
            maxOutputTokens=settings.max_tokens,
            seed=settings.seed,
            stopSequences=list(settings.stop) or None,
            responseMimeType=None if schema is None else "application/json",
            responseJsonSchema=schema,
            thinkingConfig=self._thinking(),
        )
        return chosen(generationConfig=config or None)

    def prompt(self) -> Fields:
        system, turns = self.system_and_turns()
        names = self.called_names()
        contents: list[Fields] = []
        for message in turns:
            role, parts = "model" if message.role == "assistant" else "user", self._parts(message, names)
            # The results of one turn's calls must all be in the next.
            if contents and contents[-1]["role"] == role:
                contents[-1]["parts"] += parts
            elif parts:
                contents.append({"role": role, "parts": parts})
        functions = [
            chosen(name=f.name, description=f.description, parametersJsonSchema=f.parameters)
            for f in (tool.function for tool in self.request.tools)
        ]
        return chosen(
            systemInstruction={"parts": [{"text": text} for text in system]} if system else None,
            tools=[{"functionDeclarations": functions}] if functions else None,
            contents=contents,
        )

    def reader(self, sent: Fields) -> ContentReader:
        return ContentReader()

    def corrected_by(self, fault: Fault) -> Traits:
        if fault.code == "wrong_address" or (fault.status == 404 and fault.mentions("streamGenerateContent")):
            return replace(self.traits, streams=False)
        if fault.refuses_request and fault.mentions(r"thinking.?level\W* is not supported"):
            return replace(self.traits, thinking="budget")
        return super().corrected_by(fault)

    def _thinking(self) -> Fields | None:
        effort = self.request.settings.reasoning_effort
        if effort is None:
            return None
        if effort == "none":
            return {"thinkingBudget": 0}
        if self.traits.thinking == "budget" or _TAKES_BUDGET.search(self.model):
            return {
                "thinkingBudget": min(_BUDGETS[effort], _BUDGETS["xhigh" if "pro" in self.model else "high"])
            }
        return {"thinkingLevel": effort.upper()}

    def _parts(self, message: Message, names: dict[str | None, str]) -> list[Any]:
        if message.role == "tool":
            call_id, response = message.tool_call_id, {"output": message.content}
            return [
                {"functionResponse": chosen(id=_own(call_id), name=names.get(call_id), response=response)}
            ]
        said = [{"text": message.content}] if message.content else []
        calls = [
            {
                "functionCall": chosen(id=_own(call.id), name=call.name, args=arguments_object(call)),
                "thoughtSignature": _UNSIGNED,
            }
            for call in message.tool_calls
        ]
        return self.own_blocks(message) or [*said, *calls]


def _own(call_id: str | None) -> str | None:
    return None if call_id is None or call_id.startswith(MADE_UP_ID) else call_id
