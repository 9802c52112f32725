import pytest
from hypothesis import given
from hypothesis import strategies as st

from runstone.engine.domain.challenge import Case
from runstone.engine.judging.evaluator import execution_for
from runstone.engine.judging.judges import CheckJudge, ExactJudge, TokensJudge
from runstone.engine.judging.step import Evaluator
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES
from tests.judging.judged import definition, fenced, of_program, of_reply, outcome, read

PROGRAMS = definition(sandboxed=True)
COMPLETIONS = definition(CheckJudge(completes_prompt=True), sandboxed=True)


def found(reply):
    candidate = read(PROGRAMS, fenced(reply))
    return candidate.program and candidate.program.rstrip(), candidate.rule


@pytest.mark.parametrize(
    "reply",
    [
        "<F>python\nprint(7)\n<F>\nIt prints:\n<F>\n7\n<F>",
        "<F>python\nprint(6)\n<F>\nNo, rather:\n<F>python\nprint(7)\n<F>",
        "<F>Python3\nprint(7)\n<F>\n<F>bash\npython main.py\n<F>",
        "<F>python\r\nprint(7)\r\n<F>\r\n",
        "Here it is: <F>python\nprint(7)\n<F>",
        "~~~py\nprint(7)\n~~~",
        "<F>python\nprint(7)",
        "<F>python\nprint(7)<F>",
        "<F>python\nprint(7)\n<F>\n<F>python\n<F>",
        "<F> python title=main.py\nprint(7)\n<F>",
        "> <F>python\n> print(7)\n> <F>",
        "<F>python\nprint(7)\n<F> That is all.\nIt prints 7.",
        "\ufeff<F>python\nprint(7)\n<F>",
    ],
)
def test_the_last_python_block_is_the_program(reply):
    assert found(reply) == ("print(7)", "python_block")


def test_an_untagged_block_serves_where_none_is_tagged_python():
    assert found("<F>\nprint(7)\n<F>\n<F>text\n7\n<F>") == ("print(7)", "untagged_block")
    assert found("Here: <F>\nprint(7)\n<F>\nDone.") == ("print(7)", "untagged_block")


@pytest.mark.parametrize(
    "program",
    ['print("<F>")', 'print("</think>")', 'text = """\n    <F>\n"""\nprint(text)', "# </think>\nprint(7)"],
)
def test_a_fence_or_a_tag_inside_the_program_is_left_alone(program):
    assert found(f"<F>python\n{program}\n<F>") == (fenced(program), "python_block")
    assert found(program) == (fenced(program), "whole_reply")


def test_a_block_with_crlf_under_a_list_item_keeps_its_own_indentation():
    reply = "1. Run:\r\n\r\n   <F>python\r\n   if True:\r\n       print(7)\r\n   <F>\r\n2. Done."
    assert found(reply) == ("if True:\n    print(7)", "python_block")


@pytest.mark.parametrize(
    "reply", ["I cannot do that.", "", " \n", "Sorry", "42", "Answer: no", "# Hm", "<F>\n<F>"]
)
def test_prose_is_scored_as_no_program_and_nothing_runs(reply):
    assert execution_for(PROGRAMS, Case("1"), read(PROGRAMS, fenced(reply))) is None
    assert of_program(TokensJudge(), "", None, fenced(reply)).kind == "no_program"


@pytest.mark.parametrize(
    "draft",
    [
        "<think>\n<F>python\nprint(6)\n<F>\n</think>\n",
        "Maybe\n<F>python\nprint(6)\n<F>\n</think>\n\n",
        "<think><F>python\nprint(6)</think>",
    ],
)
def test_only_what_follows_the_thinking_is_the_answer(draft):
    assert found(f"{draft}<F>\nprint(7)\n<F>") == ("print(7)", "untagged_block")
    assert found(f"{draft}I give up.") == (None, None)


def test_a_number_in_unfinished_thinking_is_no_answer():
    assert of_reply(ExactJudge(extract=r"\d+"), "7", "<think>It may be 7", "length").kind == "truncated"


def test_a_reply_cut_off_is_scored_apart_from_wrong_answers():
    crash = outcome(status="runtime_error", exit_code=1)
    half = of_program(TokensJudge(), "7", crash, fenced("<F>python\nprint("), "length")
    nothing = of_program(TokensJudge(), "7", None, "", "length")
    assert (half.kind, half.points, nothing.kind, nothing.points) == ("truncated", 0, "truncated", 0)


def test_a_right_answer_passes_even_if_the_reply_was_cut_off_after_it():
    assert of_program(TokensJudge(), "7", outcome(b"7"), fenced("<F>py\nprint(7)\n<F>\nSo"), "length").passed


@pytest.mark.parametrize(("padding", "width"), [("x", 1), ("語", 3)])
def test_the_source_limit_is_counted_in_bytes(padding, width):
    count, rest = divmod(MAX_SOURCE_BYTES - len("print(7) #"), width)
    fits = "print(7) #" + padding * count + "x" * rest
    candidate = read(PROGRAMS, fenced(f"<F>python\n{fits}\n<F>"))
    assert execution_for(PROGRAMS, Case("1"), candidate).source == fits.encode()
    over = of_program(TokensJudge(), "7", None, fenced(f"<F>python\n{fits}x\n<F>"))
    assert over.kind == "source_too_large"
    assert "200,000" in over.reason


@pytest.mark.parametrize(
    "reply",
    [
        "    return floor(x)\n",
        "<F>python\n    return floor(x)\n<F>",
        "<F>python\nreturn floor(x)\n<F>",
        "y = floor(x)\n    return y\n",
        "<F>python\ndef whole(x):\n    return floor(x)\n<F>",
        "<F>python\nfrom __future__ import annotations\ndef whole(x: Unknown):\n    return floor(x)\n<F>",
    ],
)
def test_a_body_or_a_whole_function_completes_the_prompt(reply):
    case = Case("1", prompt='from math import floor\n\ndef whole(x):\n    """Round down."""\n', check="pass")
    namespace = {}
    exec(execution_for(COMPLETIONS, case, read(COMPLETIONS, fenced(reply), case)).source, namespace)
    assert namespace["whole"](2.5) == 2


def test_a_model_writing_a_program_sees_no_input_expected_output_or_check():
    case = Case("1", prompt="Sort them.", input="marker", expected="marker", check="marker")
    for quiz in (PROGRAMS, COMPLETIONS):
        assert "Sort them." in Evaluator(quiz).messages([case])[0].content
        assert "marker" not in Evaluator(quiz).messages([case])[0].content


PIECES = [
    "```",
    "python",
    "\n",
    "\r",
    "    ",
    "<think>",
    "</think>",
    "print(7)",
    '"""',
    "\0",
    "\ud83c",
    "> ",
    "return",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from([PROGRAMS, COMPLETIONS]))
def test_any_reply_gives_a_program_that_is_not_blank_or_none(reply, quiz):
    execution = execution_for(quiz, Case("1", prompt="def f():"), read(quiz, reply))
    assert execution is None or execution.source.strip()
