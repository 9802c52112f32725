"""Two episodes side by side."""

from msgspec import Struct

from runstone.api.views.episodes import Episode
from runstone.engine.domain.ranking.comparison import Aspect, Difference
from runstone.engine.domain.ranking.pairing import CaseChange
from runstone.engine.domain.ranking.statistics import PairedDifference
from runstone.engine.domain.ranking.tag_comparison import TagDifferences

DEFAULT_CHANGES = 100


class CaseCounts(Struct, frozen=True):
    """An unpaired case has a verdict that the reader may see on one side alone.

    A replaced one has the same id on both sides, but another question or answer. It is left out too.
    """

    regressed: int = 0
    improved: int = 0
    unchanged: int = 0
    unpaired: int = 0
    replaced: int = 0


class EpisodeDiff(Struct, frozen=True, kw_only=True):
    """`difference` is candidate minus baseline over `paired_tasks`, and null unless they are comparable.

    The lists start with the largest changes and may be cut short. `counts` is always whole.
    """

    comparable: bool
    why_not: str | None
    vary: list[Aspect]
    differences: list[Difference]
    regressions: tuple[CaseChange, ...] = ()
    improvements: tuple[CaseChange, ...] = ()
    counts: CaseCounts = CaseCounts()
    difference: PairedDifference | None = None
    paired_tasks: int = 0
    by_tag: TagDifferences = {}
    baseline: Episode
    candidate: Episode
