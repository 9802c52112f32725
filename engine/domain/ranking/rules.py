"""The ranking rules, by the version that an export names. A released rule never changes."""

from runstone.engine.domain.ranking.v1 import RankingV1
from runstone.engine.domain.ranking.v2 import Ranking

RULES: dict[int, type[RankingV1 | Ranking]] = {1: RankingV1, 2: Ranking}
CURRENT_RULE = 2
