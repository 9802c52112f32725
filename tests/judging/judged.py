"""The evaluator, asked about one reply to one case."""

import asyncio

from runstone.engine.domain.challenge import Blueprint, Case, Definition
from runstone.engine.domain.generation import Reply, Usage
from runstone.engine.judging.judges import TokensJudge
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.profile import Outcome


class Scripted:
    """Instruments that give what they were handed, and keep what they were asked."""

    def __init__(self, program=None, checker=None, judge_replies=()):
        self.program, self.checker, self.judge_replies, self.asked = program, checker, [*judge_replies], []

    async def run_program(self, execution):
        return self.program

    async def run_checker(self, execution):
        self.asked.append(execution)
        return self.checker

    async def ask_judge(self, ask):
        self.asked.append(ask.request)
        review_id = ask.request.response_schema["properties"]["review_id"]["enum"][0]
        reply = self.judge_replies[min(len(self.asked), len(self.judge_replies)) - 1]
        return Reply(reply.replace("RID", review_id))


def definition(judge=None, *, sandboxed=False):
    blueprint = Blueprint("python" if sandboxed else "none", 5)
    return Definition(slug="quiz", title="Quiz", blueprint=blueprint, judge=judge or TokensJudge())


def fenced(text):
    return text.replace("<F>", "```")


def outcome(stdout=b"", status="completed", *, stderr=b"", exit_code=0, check_reached_end=False):
    return Outcome(status, stdout, stderr, exit_code, 1, check_reached_end)


def read(quiz, reply, case=None):
    return Evaluator(quiz).read(Reply(reply), [case or Case("1")])


def judged(quiz, case, reply, instruments=None, version=None):
    evaluator = Evaluator(quiz, version)
    judging = evaluator.judge(case, evaluator.read(reply, [case]), instruments)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(judging)[0]


def of_reply(judge, expected, reply, finish_reason="stop", *, instruments=None, version=None, **case):
    case = Case("1", expected=expected, **case)
    return judged(definition(judge), case, Reply(reply, Usage(finish_reason)), instruments, version)


def of_program(judge, expected, result, reply="print(7)", finish_reason="stop", *, version=None):
    quiz, case = definition(judge, sandboxed=True), Case("1", expected=expected)
    instruments = result if isinstance(result, Scripted) else Scripted(result)
    return judged(quiz, case, Reply(reply, Usage(finish_reason)), instruments, version)
