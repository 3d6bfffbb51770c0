"""Fits the weights of the language model's signals on top of the evidence, and measures their worth."""

from dataclasses import dataclass

import choice
import numpy as np
import tables
from choice import Choice
from ranker import MODEL, NO_VOTES, SIGNALS, Json, Ranker, saved_case
from tables import Numbers, Triage

PENALTY, HEAD_PENALTY = 1.0, 300.0
# The columns of SIGNALS that each attempt uses.
ATTEMPTS = {"names": [0], "surprise": [1], "head": [2], "names and surprise": [0, 1], "all three": [0, 1, 2]}


@dataclass(frozen=True)
class Read:
    """A case of which the model read some suspects."""

    # Its position among the cases that the rankers hold.
    position: int
    triage: Triage
    fold: int
    # The ranker whose evidence was fitted without this case's package.
    parameters: Json
    # The model's saved numbers, by the row of each suspect that it read.
    opinions: dict[int, Numbers]

    def states(self) -> Numbers:
        """Returns the model's states less their mean, which a conditional logit cannot see anyway."""
        states = np.array(list(self.opinions.values()))[:, 2:]
        return np.asarray(states - states.mean(axis=0))

    def is_right(self) -> list[bool]:
        return [bool(self.triage.is_right[row]) for row in self.opinions]

    def choice(self, rows: Numbers, with_evidence: bool) -> Choice:
        """Makes the choice among the suspects that were read, on top of their scores by evidence or from scratch."""
        weights = np.array([self.parameters["weights"][name] for name in self.triage.names])
        return Choice(rows, np.array(self.is_right()), self.triage.features[list(self.opinions)] @ weights * with_evidence)


class Voting:
    """Has the program's ranker apply a head and signals' weights to cases of one fold."""

    def __init__(self, reads: list[Read]) -> None:
        cases = [saved_case(read.triage, read.opinions) for read in reads]
        self.with_evidence = Ranker(cases)
        self.alone = Ranker([without_evidence(case) for case in cases])

    def signals(self, reads: list[Read], direction: Numbers) -> list[Numbers]:
        answers = self.alone.ask(with_head(reads[0].parameters, direction, NO_VOTES), [read.position for read in reads])
        return [answer.signals for answer in answers]

    def firsts(self, reads: list[Read], parameters: Json, with_evidence: bool) -> list[bool]:
        """Tells for each case whether a culprit comes first."""
        answers = (self.with_evidence if with_evidence else self.alone).ask(parameters, [read.position for read in reads])
        if with_evidence:
            return [answer.has_culprit_among_first(1, read.triage) for read, answer in zip(reads, answers, strict=True)]
        return [read.is_right()[answer.suspects[0][0]] for read, answer in zip(reads, answers, strict=True)]


def without_evidence(case: Json) -> Json:
    """Keeps only the changes that the model read, and takes all features away, so that only its votes count."""
    return case | {"changes": [change | {"features": {}} for change in case["changes"] if change["opinion"]], "innocence": {}}


def with_head(parameters: Json, direction: Numbers, weights: dict[str, float]) -> Json:
    return parameters | {"head": {"model": MODEL, "signals": weights, "direction": direction.tolist()}}


def splits(reads: list[Read]) -> list[tuple[list[Read], list[Read]]]:
    """Returns, for each fold, the cases of the other folds and those of that one."""
    folds = sorted({read.fold for read in reads})
    return [([read for read in reads if read.fold != fold], [read for read in reads if read.fold == fold]) for fold in folds]


def fit_head(reads: list[Read]) -> Numbers:
    """It learns without the evidence, which leaves too few mistakes to learn from."""
    spread: Numbers = np.concatenate([read.states() for read in reads]).std(axis=0)
    return choice.fit([read.choice(read.states() / spread, False) for read in reads], HEAD_PENALTY) / spread


def held_out_signals(voting: Voting, reads: list[Read]) -> list[tuple[Read, Numbers]]:
    """Returns each case's signals under a head that has not seen its package."""
    return [pair for seen, unseen in splits(reads) for pair in zip(unseen, voting.signals(unseen, fit_head(seen)), strict=True)]


def fit_weights(signals: list[tuple[Read, Numbers]], columns: list[int], with_evidence: bool) -> dict[str, float]:
    """Returns a weight for every signal, which is zero for those that are not in these columns."""
    choices = [read.choice(own[:, columns], with_evidence) for read, own in signals]
    fitted = choice.fit(choices, PENALTY, [(0, None)] * len(columns))
    return NO_VOTES | {SIGNALS[column]: weight for column, weight in zip(columns, fitted.tolist(), strict=True)}


def firsts(voting: Voting, reads: list[Read]) -> dict[tuple[str, bool], Numbers]:
    """For each attempt, alone and with the evidence: in which cases the culprit comes first."""
    found = {(name, with_evidence): np.zeros(len(reads)) for name in ATTEMPTS for with_evidence in (False, True)}
    for seen, unseen in splits(reads):
        direction, signals = fit_head(seen), held_out_signals(voting, seen)
        for (name, with_evidence), outcomes in found.items():
            weights = fit_weights(signals, ATTEMPTS[name], with_evidence)
            parameters = with_head(unseen[0].parameters, direction, weights)
            outcomes[[read.position for read in unseen]] = voting.firsts(unseen, parameters, with_evidence)
    return found


def interval(gains: Numbers, packages: list[str]) -> str:
    """95%, by resampling whole packages."""
    groups = np.unique(packages, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, gains), np.bincount(groups)
    drawn = np.random.default_rng(1).integers(len(sums), size=(4000, len(sums)))
    low, high = 100 * np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return f"{100 * gains.mean():+.1f} points ({low:+.1f} to {high:+.1f})"


def find_reads(triages: list[Triage], folds: list[int], parameters_by_fold: list[Json]) -> list[Read]:
    """Returns the cases with a culprit and three runs a side for which signals.npz has the model's numbers."""
    saved = tables.signals()
    reads: list[Read] = []
    for triage, fold in zip(triages, folds, strict=True):
        keys = [f"{triage.package}/{triage.case}/{suspect}" for suspect in triage.suspects]
        opinions = {row: saved[key] for row, key in enumerate(keys) if key in saved}
        if opinions and triage.runs == 3 and triage.is_explained():
            reads.append(Read(len(reads), triage, fold, parameters_by_fold[fold], opinions))
    return reads


def report(voting: Voting, reads: list[Read]) -> None:
    evidence = np.array([voting.firsts([read], read.parameters, True)[0] for read in reads], dtype=np.float64)
    chance = np.mean([np.mean(read.is_right()) for read in reads])
    print(f"The culprit first, in {len(reads)} cases: evidence alone {evidence.mean():.1%}, chance in the shortlist {chance:.1%}")
    found = firsts(voting, reads)
    for name in ATTEMPTS:
        gain = interval(found[name, True] - evidence, [read.triage.package for read in reads])
        print(f"  {name:20} alone {found[name, False].mean():.1%}, with the evidence {found[name, True].mean():.1%}: {gain}")


def fit_and_report(triages: list[Triage], folds: list[int], parameters_by_fold: list[Json]) -> Json:
    """Returns the model's part of ranker.json. `folds` has the fold of each case."""
    reads = find_reads(triages, folds, parameters_by_fold)
    voting = Voting(reads)
    report(voting, reads)

    signals = held_out_signals(voting, reads)
    without_head, with_all = (
        {name: round(weight, 2) for name, weight in fit_weights(signals, ATTEMPTS[attempt], True).items()}
        for attempt in ("names and surprise", "all three")
    )
    return with_head({"signals": without_head}, fit_head(reads).round(5), with_all)
