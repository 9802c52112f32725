"""Published data sets whose columns mean something that the file itself does not say."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from runstone.engine.authoring.importing.draft import AnswerKey


@dataclass(frozen=True)
class KnownFormat:
    """It is known by having every column of `marks`. `remarks` matches the columns to leave out."""

    name: str
    marks: str
    columns: dict[str, str] = field(default_factory=dict)
    template: str | None = None
    instructions: str = ""
    key: AnswerKey | None = None
    tags: tuple[str, ...] = ()
    remarks: str = ""


UNKNOWN = KnownFormat("", "")

_HELLASWAG = KnownFormat(
    "HellaSwag",
    "activity_label ctx endings",
    template="{{activity_label}}: {{ctx}}",
    instructions="Choose the most plausible way for the text to go on.",
    key="from-0",
    remarks="ctx_[ab]",
)
_LAYOUTS = (
    KnownFormat(
        "GPQA",
        "question correct_answer incorrect_answer_1 subdomain high_level_domain",
        tags=("subdomain", "high_level_domain"),
        remarks=".*",
    ),
    _HELLASWAG,
    replace(_HELLASWAG, marks="ctx endings", template="{{ctx}}"),
    KnownFormat(
        "WinoGrande",
        "sentence option1 option2",
        {"prompt": "sentence"},
        instructions="Choose the option that fills the blank, which is marked _.",
        key="from-1",
    ),
    KnownFormat(
        "PIQA",
        "goal sol1 sol2",
        {"prompt": "goal"},
        instructions="Choose the more sensible way to reach the goal.",
        key="from-0",
    ),
    KnownFormat("Social IQa", "context question answer_a answer_b answer_c label", key="from-1"),
    KnownFormat(
        "COPA",
        "premise choice1 choice2 question",
        template="{{premise}}\n\nWhich is the more plausible {{question}}?",
        key="from-0",
    ),
    KnownFormat("CommonsenseQA", "question_concept answer_key", remarks="question_concept"),
    KnownFormat("OpenBookQA", "answer_key fact1", remarks="fact1|human_score|clarity|turk_id_anonymized"),
    KnownFormat("SciQ", "question distractor1 correct_answer support", remarks="support"),
    KnownFormat(
        "TruthfulQA",
        "question best_answer incorrect_answers",
        {"expected": "best_answer"},
        remarks="source",
    ),
    KnownFormat("SVAMP", "body question equation", remarks="equation|question_concat"),
    KnownFormat("ASDiv", "body question formula", remarks="formula"),
    KnownFormat("MMLU-Pro", "question options answer answer_index", key="letter"),
    KnownFormat(
        "MedQA", "question options answer answer_idx", {"expected": "answer_idx"}, remarks="metamap_phrases"
    ),
    KnownFormat("MedMCQA", "question opa opb cop", {"expected": "cop"}, remarks="exp|.*_name"),
    KnownFormat(
        "Global-MMLU",
        "question option_a answer cultural_sensitivity_label",
        {"expected": "answer"},
        tags=("subject", "subject_category", "cultural_sensitivity_label"),
        remarks=".*",
    ),
    KnownFormat("CodeContests", "description public_tests cf_contest_id", remarks=".*"),
    KnownFormat("MathQA", "problem options correct annotated_formula", remarks=".*_formula"),
    KnownFormat(
        "OlympiadBench",
        "question final_answer is_multiple_answer",
        {"unit": "unit", "tolerance": "error"},
        tags=("subfield", "subject", "answer_type"),
        remarks="is_multiple_answer|modality|question_type|language|difficulty",
    ),
    KnownFormat(
        "TriviaQA", "question answer entity_pages", remarks="entity_pages|search_results|question_source"
    ),
    KnownFormat(
        "HumanEval",
        "prompt test entry_point",
        {"prompt": "prompt", "check": "test", "entry_point": "entry_point"},
        remarks=".*",
    ),
)


def layout_of(present: Collection[str]) -> KnownFormat:
    return next((each for each in _LAYOUTS if all(name in present for name in each.marks.split())), UNKNOWN)
