"""Asks hotdiff's own ranker, by way of crates/rank/examples/standings.rs, what it makes of saved cases.

Probabilities, confidences, votes and the order are worked out only there, so every published score is the program's.
"""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from tables import HERE, Numbers, Triage

MODEL = "smollm2-135m"
SIGNALS = ("names", "surprise", "head")
NO_VOTES = dict.fromkeys(SIGNALS, 0.0)
Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """What the ranker made of one case."""

    # The listed suspects, best first, each as its row and its confidence.
    suspects: list[tuple[int, str]]
    # A row of SIGNALS for each change that the model read.
    signals: Numbers

    def has_culprit_among_first(self, count: int, triage: Triage) -> bool:
        return any(triage.is_right[row] for row, _ in self.suspects[:count])

    def blames_the_diff(self) -> bool:
        return any(confidence != "low" for _, confidence in self.suspects)


class Ranker:
    """A running ranker that holds some cases. It ends when this program does."""

    def __init__(self, cases: list[Json]) -> None:
        self.process = subprocess.Popen([executable()], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(json.dumps(cases), file=self.process.stdin, flush=True)

    def ask(self, parameters: Json, cases: Sequence[int]) -> list[Answer]:
        """Ranks the cases at these positions. The parameters have the form of ranker.json."""
        print(json.dumps({"parameters": parameters, "model": MODEL, "cases": list(cases)}), file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline() if self.process.stdout else ""
        if not reply:
            raise SystemExit("the ranker refused its input; see its message above")
        return [
            Answer(answer["suspects"], np.array([[row[name] for name in SIGNALS] for row in answer["signals"]]))
            for answer in json.loads(reply)
        ]


def saved_case(triage: Triage, opinions: dict[int, Numbers] | None = None) -> Json:
    """Spells a case for the ranker. `opinions` has the model's saved numbers, by the row of each change that it read."""
    *changes, innocence = (
        {name: value for name, value in zip(triage.names, row, strict=True) if value} for row in triage.features.tolist()
    )
    read = {row: [values[0], values[1], values[2:].tolist()] for row, values in (opinions or {}).items()}
    return {
        "changes": [{"features": features, "opinion": read.get(row)} for row, features in enumerate(changes)],
        "innocence": innocence,
        "growth": triage.growth,
        "shape": triage.shape,
    }


@cache
def executable() -> str:
    """Builds the example and returns its path. With --workspace, cargo reuses what it has built for the program."""
    command = ["cargo", "build", "--quiet", "--workspace", "--example", "standings", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=HERE, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return str(next(path for message in messages if (path := json.loads(message).get("executable"))))
