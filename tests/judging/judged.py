"""The evaluator, asked about one reply to one case."""

from runstone.engine.domain.challenge import Blueprint, Case, Definition, TokensJudge
from runstone.engine.judging.evaluator import assess, read_answer
from runstone.sandbox.python.profile import Outcome


def definition(judge=None, *, sandboxed=False):
    blueprint = Blueprint("python" if sandboxed else "none", 5)
    return Definition(slug="quiz", title="Quiz", blueprint=blueprint, judge=judge or TokensJudge())


def fenced(text):
    return text.replace("<F>", "```")


def outcome(stdout=b"", status="completed", *, stderr=b"", exit_code=0, check_reached_end=False):
    return Outcome(status, stdout, stderr, exit_code, 1, check_reached_end)


def of_reply(judge, expected, reply, finish_reason="stop", **case):
    quiz = definition(judge)
    return assess(quiz, Case("1", expected=expected, **case), read_answer(quiz, reply, finish_reason), None)


def of_program(judge, expected, result, reply="print(7)", finish_reason="stop"):
    quiz = definition(judge, sandboxed=True)
    return assess(quiz, Case("1", expected=expected), read_answer(quiz, reply, finish_reason), result)
