"""What trying a task showed, and the task as it is then published."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runstone.engine.authoring.tasks.cheats import CHEAT_NAMES
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Challenge
from runstone.sandbox.workspace.task import Artifact, Cheat


class TaskFindings(Struct):
    """`separate`, the artifacts and `cheats` are the task's as it will be graded. Null means not tried."""

    id: str
    separate: bool
    artifacts: tuple[Artifact, ...]
    artifacts_chosen: bool = False
    keeps_services: bool = False
    problem: str | None = None
    solution_passes: bool | None = None
    nothing_passes: bool | None = None
    no_reward_for_nothing: str | None = None
    cheats: tuple[Cheat, ...] | None = None
    # Those that pass it as task.toml has it graded, and those of them that pass a separate verifier too.
    cheats_as_written: tuple[Cheat, ...] | None = None
    cheats_if_separate: tuple[Cheat, ...] | None = None
    why_not_separate: str | None = None

    def sentences(self) -> Iterator[str]:
        """Which cheats work, and which setting stops each."""
        if self.nothing_passes:
            yield "Doing nothing passes."
            return
        if self.no_reward_for_nothing:
            yield "Doing nothing gets no reward, so a trial that fails may go unscored."
            yield self.no_reward_for_nothing
        if self.cheats_as_written == ():
            yield "No known cheat works."
        by_remedy: dict[str, list[str]] = {}
        for cheat in self.cheats_as_written or ():
            by_remedy.setdefault(self._remedy(cheat), []).append(CHEAT_NAMES[cheat])
        for remedy, names in by_remedy.items():
            yield f"It can be cheated by {' or '.join(names)}{remedy}."

    def _remedy(self, cheat: Cheat) -> str:
        if self.cheats_if_separate is not None and cheat not in self.cheats_if_separate:
            if not self.separate:
                return '; verifier = "auto" or "separate" would stop that'
            paths = ", ".join(each.path for each in self.artifacts)
            return f' in place; verifier = "separate" stops that, so it is graded separately, on {paths}'
        if self.keeps_services:
            return "; to stop that, take it out of keep_services"
        if self.why_not_separate:
            return f'; verifier = "separate" cannot be used, since {self.why_not_separate}'
        return ", even with a separate verifier; to stop that, name only files as its artifacts"


def as_checked(challenge: Challenge, findings: Sequence[TaskFindings]) -> Challenge:
    by_id = {each.id: each for each in findings}

    def settled(case: Case) -> Case:
        if not (case.workspace and (found := by_id.get(case.id))):
            return case
        task = replace(
            case.workspace,
            separate=found.separate,
            artifacts=found.artifacts,
            artifacts_chosen=found.artifacts_chosen,
            cheats=found.cheats,
        )
        return replace(case, workspace=task)

    return replace(challenge, cases=tuple(map(settled, challenge.cases))) if findings else challenge
