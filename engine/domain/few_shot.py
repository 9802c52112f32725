"""Worked examples, which a model is shown as earlier turns of the chat."""

from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from runstone.engine.domain.case import Case

MAX_EXAMPLES_SHOWN = 1_000


class WorkedExample(Case, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Asked as a case is, and answered with `reply`. Publishing makes a missing one from `expected`."""

    id: str = ""
    visibility: Literal["public"] = "public"
    reply: str | None = None

    @classmethod
    def of(cls, case: Case, reply: str | None) -> "WorkedExample":
        return cls(**asdict(replace(case, visibility="public")), reply=reply)


class FewShot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A case gets the first `count` examples, or all. With `match_tag`, of those that share its value."""

    examples: tuple[WorkedExample, ...]
    count: Annotated[int, Meta(ge=1, le=MAX_EXAMPLES_SHOWN)] | None = None
    match_tag: str | None = None

    def pool_of(self, case: Case) -> str | None:
        return case.tags.get(self.match_tag) if self.match_tag else None

    def examples_for(self, case: Case) -> list[WorkedExample]:
        pool = self.pool_of(case)
        return list(islice((each for each in self.examples if self.pool_of(each) == pool), self.count))
