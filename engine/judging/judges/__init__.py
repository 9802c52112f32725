"""The judges, a module each. To add one, write its module and import it here.

The command line loads these at start-up, so a judge imports its readers and libraries where it uses them.
"""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Literal

from runstone.engine.judging.judges.base import BaseJudge
from runstone.engine.judging.judges.check import CheckJudge as CheckJudge
from runstone.engine.judging.judges.checker import CheckerJudge as CheckerJudge
from runstone.engine.judging.judges.choice import ChoiceJudge as ChoiceJudge
from runstone.engine.judging.judges.comparing import ComparingJudge
from runstone.engine.judging.judges.contains import ContainsJudge as ContainsJudge
from runstone.engine.judging.judges.exact import ExactJudge as ExactJudge
from runstone.engine.judging.judges.json import JsonJudge as JsonJudge
from runstone.engine.judging.judges.math import MathJudge as MathJudge
from runstone.engine.judging.judges.numeric import NumericJudge as NumericJudge
from runstone.engine.judging.judges.regex import RegexJudge as RegexJudge
from runstone.engine.judging.judges.reward import RewardJudge as RewardJudge
from runstone.engine.judging.judges.rubric import RubricJudge as RubricJudge
from runstone.engine.judging.judges.tokens import TokensJudge as TokensJudge
from runstone.engine.judging.judges.tool_calls import ToolCallsJudge as ToolCallsJudge

JUDGES: dict[str, type[BaseJudge]] = {
    imported.type_name(): imported
    for imported in globals().values()
    if isinstance(imported, type)
    and issubclass(imported, BaseJudge)
    and imported not in (BaseJudge, ComparingJudge)
}

# Code asks a judge only what every judge answers. A decoder needs the union, to choose by `type`.
if TYPE_CHECKING:
    Judge = BaseJudge
    ComparingJudgeName = str
else:
    Judge = reduce(or_, JUDGES.values())
    ComparingJudgeName = Literal[
        *(name for name, judge in JUDGES.items() if issubclass(judge, ComparingJudge))
    ]
