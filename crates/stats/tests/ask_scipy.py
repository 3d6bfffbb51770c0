#!/usr/bin/env python3
"""Writes scipy.json: seeded questions, and SciPy's answers to them."""

import json
from pathlib import Path

import numpy as np
from scipy import stats

chance = np.random.default_rng(1)


def samples(first_size: int, second_size: int, shift: float, digits: int) -> dict[str, list[float]]:
    first = np.sort(chance.normal(20, 2, first_size).round(digits))
    second = np.sort(chance.normal(20 + shift, 2, second_size).round(digits))
    ranks, student = stats.mannwhitneyu(second, first), stats.ttest_ind(second, first)
    low, high = student.confidence_interval()
    delta = 2 * ranks.statistic / (first_size * second_size) - 1
    answers = [ranks.pvalue, delta, student.pvalue, (high - low) / 2, np.quantile(first, 0.95)]
    return {"first": first.tolist(), "second": second.tolist(), "answers": [float(it) for it in answers]}


def rates(*counts: int) -> dict[str, object]:
    table = [[counts[0], counts[1] - counts[0]], [counts[2], counts[3] - counts[2]]]
    return {"counts": counts, "answers": [float(stats.fisher_exact(table).pvalue)]}


def family(size: int) -> dict[str, list[float]]:
    p_values = (chance.random(size) ** 4).round(6)
    return {"p": p_values.tolist(), "answers": stats.false_discovery_control(p_values).tolist()}


SIZES = [(3, 3), (4, 5), (8, 8), (9, 9), (6, 30), (25, 20)]
questions = {
    "samples": [samples(*sizes, shift, digits) for sizes in SIZES for shift in (0, -2, 6) for digits in (0, 4)],
    "rates": [rates(0, 100, 0, 100), rates(0, 100, 6, 100), rates(3, 1000, 40, 900), rates(500, 900, 450, 1000), rates(5, 5, 0, 4)],
    "families": [family(size) for size in (1, 4, 20)],
}
Path(__file__).with_name("scipy.json").write_text(json.dumps(questions) + "\n")
