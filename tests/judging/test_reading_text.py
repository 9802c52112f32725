import pytest

from runstone.engine.judging.judges import ContainsJudge, ExactJudge, TokensJudge
from tests.judging.judged import fenced, of_reply

SHORT = ExactJudge(normalize=True)
QUESTION = "What is the capital of Norway?"


@pytest.mark.parametrize(
    ("expected", "reply"),
    [
        ("Oslo", "oslo."),
        ("Oslo", '"Oslo"'),
        ("Oslo", "The capital of Norway is Oslo."),
        ("Oslo", "Oslo is the capital of Norway."),
        ("Oslo", "The capital of **Norway** is **Oslo**. It lies on a fjord."),
        ("Oslo", "Oslo\n\nIt has been the capital since 1814."),
        ("Oslo", "Bergen once was.\n\n**Answer: Oslo**"),
        ("Oslo", "The answer is **Oslo**, on the fjord."),
        ("Oslo", "Answer: Oslo (Norway)"),
        ("Oslo", "Answer: Oslo, because the king lives there."),
        ("Oslo", "\\boxed{\\text{Oslo}}"),
        ("Oslo", "<|channel|>analysis<|message|>Bergen?<|end|><|channel|>final<|message|>Oslo<|return|>"),
        ("The Beatles", "Answer: Beatles"),
        ("St. Louis", "The answer is St. Louis. It is in Missouri."),
        ("Washington, D.C.", "Answer: Washington, D.C."),
        ("yes", "Yes, it is plausible."),
        (" 15-1252", " 15-1252"),
        ("] ) }", "So the answer is ] ) }"),
        ("O'Neill", "O’Neill"),
    ],
)
def test_a_short_answer_passes_however_it_is_dressed(expected, reply):
    assert of_reply(SHORT, expected, reply, prompt=QUESTION).passed


@pytest.mark.parametrize(
    ("expected", "reply"),
    [
        ("Oslo", "Oslo or Bergen"),
        ("Oslo", "Answer: **Oslo** or Bergen"),
        ("Oslo", "Answer: Oslo (or Bergen)"),
        ("Oslo", "It is not **Oslo**."),
        ("Oslo", "Oslo is big. Answer: Bergen"),
        ("Oslo", "Oslo Fjord"),
        ("yes", "Yes, one might think so. But the answer is no."),
        ("yes", "Answer: yes, or no"),
        ("C", "C++"),
        ("5", "-5"),
        ("5", "0.5"),
    ],
)
def test_a_short_answer_is_not_searched_for(expected, reply):
    assert not of_reply(SHORT, expected, reply, prompt=QUESTION).passed


@pytest.mark.parametrize("judge", [ExactJudge(), TokensJudge()])
def test_exact_and_tokens_take_a_marked_answer_letter_for_letter(judge):
    for reply in ("Sorted.\nAnswer: 1 2", "**Answer: 1 2**", "<answer>1 2</answer>", "Here:\n<F>\n1 2\n<F>"):
        assert of_reply(judge, "1 2", fenced(reply)).passed
    for reply in ("1 2.", "It is 1 2", "Answer: 1 2\n3", "<F>\n1 2\n<F>\n<F>\n2 1\n<F>"):
        assert not of_reply(judge, "1 2", fenced(reply)).passed
    assert of_reply(judge, "Answer: 5", "Answer: 5").passed


@pytest.mark.parametrize("judge", [ExactJudge(), TokensJudge(), ContainsJudge()])
def test_an_accent_is_the_same_as_one_code_point_or_two(judge):
    assert of_reply(judge, "Bogot\u00e1", "Bogota\u0301").passed
    assert not of_reply(judge, "Bogot\u00e1", "Bogota").passed
