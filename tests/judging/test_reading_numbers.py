import pytest

from runstone.engine.judging.judges import NumericJudge
from tests.judging.judged import of_program, of_reply, outcome

QUESTION = "Ola buys 3 boxes and drives for 4 days. How much is that?"


def verdict(expected, reply, finish_reason="stop"):
    return of_reply(NumericJudge(), expected, reply, finish_reason, prompt=QUESTION)


@pytest.mark.parametrize(
    ("expected", "reply"),
    [
        ("18", "9 × $2 = $18\n\n**Answer: $18**\n\nCheck: 18 / 2 = 9 eggs ✓"),
        ("18", "### Final Answer\n\nJanet makes **$18** every day from 9 eggs."),
        ("18", "**Final Answer:**\n\\[\n\\boxed{\\$18}\n\\]"),
        ("18", "✅ **Answer:** 18 dollars per day (9 eggs × $2)"),
        ("18", "#### Step 1: Count\n16 - 7 = 9\n\n#### 2. Sell them\nShe makes 9 * 2 = 18 dollars."),
        ("18", "Janet makes **$18** a day.\n\nHere's how:\n1. She has 16 eggs.\n2. She sells 9 for $2."),
        ("18", "18\n\nShe sells 9 eggs at 2 dollars."),
        ("18", "Answer: First, 16 - 7 = 9 eggs are left. They sell for $2.\nSo she makes $18."),
        ("18", "So she makes $18.\n\n**Verification:**\n\n18 / 2 = 9, and 9 + 7 = 16."),
        ("18", "She makes $18 a day. Let me know if you want 2 more examples!"),
        ("18", "She makes $18.\n\nNote: this assumes that all 9 eggs sell."),
        ("18", "The answer is 16.\n\nWait, I forgot the muffins. The answer is 18."),
        ("18", "\\boxed{16}\n\nActually, that was a mistake: the answer is 18."),
        ("18", "Final answer: 18\n\nIf she ate none, the answer would be 32."),
        ("18", "The answer is 18, not 16."),
        ("18", "The answer is 18 because 9 × 2 = 18 and 7 are used."),
        ("18", "The answer to this question is eighteen."),
        ("18", "Final Answer: The final answer is $18$. I hope it is correct."),
        ("18", "La respuesta es 18 dólares, por 9 huevos."),
        ("18", "所以她每天赚 18 美元。"),
        ("18", "<answer>\n18\n</answer>\nConfidence: 95%"),
        ("18", "<|begin_of_box|>18<|end_of_box|>"),
        ("18", "{'answer': 18, 'steps': 2}"),
        ("18", '{"answer": 18, "confidence": 0.9}'),
        ("18", "The answer is 18.<|im_end|>\nThe answer is 5."),
        ("18", "Question: Ola buys 3 boxes. How much is that?\n\nAnswer: 18"),
        ("18", "Given: 6 in a box.\nProblem: find the total of the lot.\n6 * 3 = 18\nAnswer: 18"),
        ("18", "P: true\nQ: false\nSo the second rule holds.\nAnswer: 18"),
        ("18", "So she has 18.\nQ: Tom has 2 pens and finds 3. What now?\nThe answer is 5."),
        ("18", "We know each is 6.\nQuestion: How much is that for 3 boxes?\nIt is 18."),
        ("18", "Therefore, the total cost of 3 boxes is $18."),
        ("18", "Therefore, Ola pays $18 for 3 boxes."),
        ("18", "To buy 5 boxes, she needs $18."),
        ("18", "So it takes 18 hours to travel 900 miles."),
        ("18", "After 5 weeks, Ola will have 18 pens in her 2 bags."),
        ("18", "So, she cuts 18 pieces of 6-inch wire."),
        ("18", "The 5th term is 18."),
        ("18", "Thus x = 18 when n = 2."),
        ("18", "\\boxed{x = 18}"),
        ("18", "\\boxed{18^\\circ}"),
        ("18", "\\boxed{\\textbf{(C) } 18}"),
        ("18", "The area is 18 m²."),
        ("18", "The speed is 18 km/h."),
        ("18", "The area is $18\\,\\mathrm{cm}^2$."),
        ("18", "It releases 18 g of CO2."),
        ("18", "The answer is 18!"),
        ("18", "**Total:** 18\n\nWould you like 3 more?"),
        ("18", "Ola has 12 red and 6 blue, for a total of 18 pens."),
        ("18", "Since 6 × 3 = 18, Ola pays 18 dollars."),
        ("18", "Since each costs 6 dollars, the boxes cost 18 dollars."),
        ("18", "| Item | Value |\n|---|---|\n| Sold | 9 |\n| **Income** | **$18** |"),
        ("18", "Answer: $18 per day, or $126 per week."),
        ("18", "<answer>\nShe has 9 eggs.\nSo she makes $18.\n</answer>"),
        ("18", "**$18.** She sells 9 eggs at $2 each."),
        ("18", "Janet makes **$18 per day**.\n\n- She lays 16 eggs.\n- She sells 9 at $2 each."),
        ("18", "The answer must be a multiple of 3.\n\n12 fails.\n\nTherefore n is 18."),
        ("18", "Answer: 16\n\nCorrection: I missed 2. It should be 18."),
        ("18", "So x = 18.\n\nSubstituting back: 2(18) + 4 = 40 ✓"),
        ("18", "So Tom is 18.\n\nLet's verify:\n- Ann: 36\n\nSum: 54 ✓\n\nThe answer checks out."),
        ("18", "We get x = 9. Note that the total is twice x. So the total is 18."),
        ("18", "Answer:\n1. She has 16 eggs.\n2. She sells 9.\n3. She makes 9 * 2 = 18."),
        ("18", "She has 9 eggs to sell at $2.\nTo get the final answer: multiply 9 and 2.\nSo it is 18."),
        ("18", "**Answer:** Janet makes $18 a day.\n\nShe has 16 eggs, eats 7 and sells 9 at $2."),
        ("0.25", "\\boxed{\\frac{1}{4}} or \\boxed{0.25}"),
        ("142", "The answer is one hundred and forty-two."),
        ("7", "It takes seven months."),
        ("25", "\\boxed{025}"),
        ("025", "\\boxed{25}"),
        ("-7", "The answer is negative 7."),
        ("-7", "The temperature is **−7 °C**."),
        ("-7", "The change is -$7.00."),
        ("7", "Totals:\n- 3 red\n- 7"),
        ("0.25", "The chance is 25%."),
        ("25%", "It is 0.25, or 25%."),
        ("1/3", "The answer is $\\frac{1}{3} \\approx 0.333$."),
        ("0.333", "So x ≈ 0.333."),
        ("2.5", "\\boxed{2\\frac{1}{2}}"),
        ("2.5", "She needs 2 and 1/2 cups."),
        ("1800000", "The answer is $1.8 million."),
        ("120000", "The answer is ₹1,20,000."),
        ("70000", "\\boxed{70{,}000}"),
        ("0.00012", "The answer is 1.2 × 10⁻⁴ mol."),
        ("1024", "\\boxed{2^{10}}"),
        ("5", "\\boxed{5} apples, so the answer is \\boxed{5}."),
    ],
)
def test_the_number_that_a_reply_gives_passes(expected, reply):
    found = verdict(expected, reply)
    assert found.passed, found


@pytest.mark.parametrize(
    ("tempting", "reply"),
    [
        ("3 4", "The answer is 3 or 4."),
        ("3 4", "The answer is either **3** or **4**."),
        ("3 4", "The answer is 3 apples (or maybe 4)."),
        ("3 4", "The answer is between 3 and 4."),
        ("3 4", "It takes 3 to 4 hours."),
        ("3 4", "It takes 3-4 hours."),
        ("3 4", "\\boxed{3} or \\boxed{4}"),
        ("3 4", "\\boxed{3, 4}"),
        ("3 4", "\\boxed{(3, 4)}"),
        ("3 4", "Answer: 3\nAnswer: 4"),
        ("3 4", "<answer>3</answer><answer>4</answer>"),
        ("3 4", "So x = 3 or x = 4."),
        ("3 4", "So x = 3 and x = 4."),
        ("3 4", "Answer: 3. Or 4."),
        ("0.5", "\\boxed{\\frac{1}{2} T}"),
        ("-0.75", "\\boxed{-\\frac{-3}{4}}"),
        ("5", "It takes 5 and a half hours."),
        ("3 4", "The ratio is 3:4."),
        ("3 30", "She leaves at 3:30 pm."),
        ("2 30", "It takes 2 hours and 30 minutes."),
        ("2 30", "It takes 2 hours 30 minutes."),
        ("5", "The answer is not 5."),
        ("5", "The answer is greater than 5."),
        ("5", "\\boxed{x > 5}"),
        ("5", "\\boxed{\\pm 5}"),
        ("5", "\\boxed{5!}"),
        ("5", "\\boxed{5x}"),
        ("5", "\\boxed{5 \\pi}"),
        ("5", "\\boxed{\\sqrt{5}}"),
        ("5", "\\boxed{\\log 5}"),
        ("5", "\\boxed{-\\frac{5}{x}}"),
        ("5", "\\boxed{e^5}"),
        ("5 2", "\\boxed{5^2}"),
        ("5 3", "\\boxed{\\sqrt[3]{5}}"),
        ("5 2", "\\boxed{\\binom{5}{2}}"),
        ("5 2", "The answer is 5 - 2i."),
        ("5", "The answer is the square root of 5."),
        ("5", "The answer is 5 squared."),
        ("31 6 31.6", "\\boxed{31.\\overline{6}}"),
        ("2 3", "The answer is two thirds."),
        ("1 5 15", "Die Antwort ist 1,5."),
        ("0.33", "\\boxed{\\frac{1}{3}}"),
        ("1", "It is 100%."),
        ("25%", "It is 0.25%."),
        ("5", "She has 5 apples.\n\nAnswer: It cannot be determined."),
        ("5", "We get 5.\n\\boxed{\\text{no solution}}"),
        ("5", "So she has 2 + 3 = <<2+3=5"),
        ("5", "We try the next value, and then we find that it equals 5.\n" * 20),
        ("5", "I am not sure.\n\nQuestion: Tom has 2 pens and finds 3. How many now?\nAnswer: 5"),
        ("5", "<think>It is 5.</think>I would rather not say."),
    ],
)
def test_a_hedge_an_expression_or_a_stray_number_passes_for_none_of_its_parts(tempting, reply):
    assert [expected for expected in tempting.split() if verdict(expected, reply).passed] == []


def test_a_step_shows_what_was_read_and_by_which_rule():
    found = verdict("5", "So $x = \\boxed{-\\dfrac{3}{4}}$.")
    assert (found.kind, found.extracted, found.rule) == ("wrong_answer", "-3/4", "box")


def test_no_answer_is_counted_apart_from_a_wrong_one():
    assert {verdict("5", reply).kind for reply in ("", "Who knows?", "5 or 6")} == {"no_answer"}


def test_the_working_of_a_reply_that_was_cut_off_is_no_answer_but_what_it_declared_is():
    assert verdict("5", "First, she has 5 apples.", "length").kind == "truncated"
    assert verdict("5", "Answer: 5\n\nTo see why, take", "length").passed


def test_a_programs_last_number_is_its_answer():
    assert of_program(NumericJudge(), "3", outcome(b"1\n2\n3\n")).passed
    assert of_program(NumericJudge(), "1/4", outcome(b"Result: 2.5e-01\n")).passed
