"""Asks hotdiff's own ranker, by way of crates/rank/examples/standings.rs, what it makes of saved cases.

Probabilities, confidences and the order are worked out only there, so a fit is judged as the program would use it.
"""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from cases import Json
from recipe import HERE
from tables import PRIOR, Triage


@dataclass(frozen=True)
class Answer:
    """What the ranker made of one case."""

    # The listed suspects, best first, each as its row and its confidence.
    suspects: list[tuple[int, str]]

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
        print(json.dumps({"parameters": parameters, "cases": list(cases)}), file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline() if self.process.stdout else ""
        if not reply:
            raise SystemExit("the ranker refused its input; see its message above")
        return [Answer(suspects) for suspects in json.loads(reply)]


def saved_case(triage: Triage) -> Json:
    """Spells a case for the ranker."""
    *changes, innocence = ({name: value for name, value in zip(PRIOR, row, strict=True) if value} for row in triage.features.tolist())
    return {"changes": changes, "innocence": innocence, "growth": triage.growth, "shape": triage.shape}


@cache
def executable() -> str:
    """Builds the example and returns its path. With --workspace, cargo reuses what it has built for the program."""
    command = ["cargo", "build", "--quiet", "--workspace", "--example", "standings", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=HERE, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return str(next(path for message in messages if (path := json.loads(message).get("executable"))))
