"""Short ways to write episodes, and to rank them."""

from runstone.engine.domain.ranking.rows import Table
from runstone.engine.domain.ranking.v2 import Ranking
from tests.support.histories import Script, Suite, recorded

FOUR_CASES = Suite()


def completed(marks, suite=FOUR_CASES, **spec):
    return Script(suite, **spec).play(marks).finish()


def cancelled(marks, suite=FOUR_CASES, **spec):
    return Script(suite, **spec).play(marks).cancel().land()


def in_turn(*scripts, first=0):
    return [each for number, script in enumerate(scripts, first) for each in script.on(f"ep_{number}")]


def ranking_of(history):
    ranking = Ranking()
    for each in recorded(history):
        ranking.feed(each)
    return ranking


def standings_of(ranking, board):
    return Table(ranking.assessments(board)).standings()


def standings(*scripts):
    ranking = ranking_of(in_turn(*scripts))
    (board,) = ranking.boards
    return standings_of(ranking, board)


def only_row(*scripts):
    (row,) = standings(*scripts).rows
    return row
