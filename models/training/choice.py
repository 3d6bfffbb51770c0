"""A conditional logit: of several rows, each is right with odds exp(row . weights + offset)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from tables import Numbers


@dataclass(frozen=True)
class Choice:
    rows: Numbers
    is_right: NDArray[np.bool_]
    offset: Numbers | float = 0.0


def fit(
    choices: Sequence[Choice],
    penalty: float,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    centre: Numbers | float = 0.0,
) -> Numbers:
    """The weights that make a right row most likely, with a Gaussian prior around `centre`."""
    answerable = [choice for choice in choices if choice.is_right.any()]
    rows = np.concatenate([choice.rows for choice in answerable])
    is_right = np.concatenate([choice.is_right for choice in answerable])
    offsets = np.concatenate([np.broadcast_to(choice.offset, len(choice.rows)) for choice in answerable])
    groups = np.concatenate([np.full(len(choice.rows), at) for at, choice in enumerate(answerable)])

    def loss(weights: Numbers) -> tuple[float, Numbers]:
        odds = np.exp(np.clip(rows @ weights + offsets, -200, 200))
        everything, right = np.bincount(groups, odds), np.bincount(groups, odds * is_right)
        slope = (odds / everything[groups] - odds * is_right / right[groups]) @ rows
        away = weights - centre
        return np.log(everything / right).sum() + penalty * away @ away / 2, slope + penalty * away

    found: Numbers = minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds).x
    return found
