"""Seeded suites with a known true mean. `python -m tests.statistics.simulation` prints the docs' tables."""

from functools import cache
from random import Random

from runstone.engine.domain.ranking.statistics import mean_interval, paired_difference

SUITE_SIZES = (2, 5, 20, 100)


def clustered(random, size, rate):
    return sum(random.random() < rate for _ in range(size)), size


def unequal_size(random):
    return random.choice((1, 1, 2, 5, 30))


def large_tasks_are_harder(random):
    size, rate = (20, 0.4) if random.random() < 0.2 else (1, 0.9)
    return size * (random.random() < rate), size


def clustered_pairs(random):
    size, rate = unequal_size(random), random.betavariate(0.5, 0.5)
    return clustered(random, size, 0.2 + 0.8 * rate)[0] - clustered(random, size, rate)[0], size


def whole_tasks_flip(random):
    size = unequal_size(random)
    return size * random.choices((1, -1, 0), (20, 20, 60))[0], size


# Each entry is the true mean, and a function that draws one task as (total, weight).
MEANS = {
    "Pass or fail, rate 50%": (0.5, lambda r: clustered(r, 1, 0.5)),
    "Pass or fail, rate 90%": (0.9, lambda r: clustered(r, 1, 0.9)),
    "10 correlated cases a task": (0.6, lambda r: clustered(r, 10, r.betavariate(0.6, 0.4))),
    "1 to 30 correlated cases a task": (
        0.6,
        lambda r: clustered(r, unequal_size(r), r.betavariate(0.6, 0.4)),
    ),
    "Large tasks are harder": (2.32 / 4.8, large_tasks_are_harder),
    "Rubric scores around 70": (0.7, lambda r: (round(r.betavariate(7, 3), 1), 1)),
    "Scores of 95, one in ten a zero": (0.855, lambda r: (0.95 * (r.random() < 0.9), 1)),
}
DIFFERENCES = {
    "No change, 10% of cases flip": (0, lambda r: (r.choices((1, -1, 0), (5, 5, 90))[0], 1)),
    "No change, every case flips": (0, lambda r: (r.choice((1, -1)), 1)),
    "No change, whole tasks of 1 to 30 cases flip": (0, whole_tasks_flip),
    "25% of cases mended, 5% broken": (0.2, lambda r: (r.choices((1, -1, 0), (25, 5, 70))[0], 1)),
    "10 points better, 1 to 30 cases a task": (0.1, clustered_pairs),
    "Small gains, one in ten a collapse": (-0.045, lambda r: (0.05 if r.random() < 0.9 else -0.9, 1)),
}


def paired_interval(differences, weights):
    result = paired_difference(differences, weights)
    return result.low, result.high


def coverage(scenario, tasks, trials):
    truth, draw = (MEANS | DIFFERENCES)[scenario]
    interval = cache(mean_interval if scenario in MEANS else paired_interval)
    random = Random(f"{scenario}/{tasks}")
    suites = (sorted(draw(random) for _ in range(tasks)) for _ in range(trials))
    bounds = (interval(*zip(*suite, strict=True)) for suite in suites)
    return sum(low <= truth <= high for low, high in bounds) / trials


if __name__ == "__main__":
    for table in (MEANS, DIFFERENCES):
        print("| Tasks |", " | ".join(map(str, SUITE_SIZES)), "|\n|", "--- | " * len(SUITE_SIZES) + "--- |")
        for name in table:
            print(f"| {name} |", " | ".join(f"{coverage(name, n, 1000):.1%}" for n in SUITE_SIZES), "|")
        print()
