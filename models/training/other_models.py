"""Measures what another model would add to the evidence: other_models.py HOTDIFF CASES cross-encoder|large

Each model scores the first few suspects of every case. The weight of its score is fitted on the training split, and its gain
is measured on the projects that are held out. It may reorder all that it reads, which is more than the shipped model may. This
needs torch and transformers, and downloads the model.
"""

import random
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import choice
import numpy as np
from cases import Case, Json, labelled_in
from choice import Choice
from measure import interval
from tables import Numbers

# They are large, and nothing else here needs them, so the type checker is not made to find them.
torch: Any = import_module("torch")
transformers: Any = import_module("transformers")

CROSS_ENCODER, LARGE = "cross-encoder/ms-marco-MiniLM-L6-v2", "HuggingFaceTB/SmolLM3-3B"
EPOCHS, LEARNING_RATE, FOLDS = 4, 3e-5, 3
LETTERS = "ABCD"
# A first suspect that the evidence makes this probable is not worth a large model's time.
SURE = 0.9


@dataclass(frozen=True)
class Question:
    """One case, as a model reads it."""

    case: Case
    what_grew: str
    changes: list[str]
    scores: Numbers
    is_right: Any
    is_sure: bool

    def is_first(self, votes: Numbers) -> float:
        return float(self.is_right[np.argmax(self.scores + votes)])


def described(suspect: Json) -> str:
    """Gives a suspect's place, its first lines, and the calls or uses that lead from it to what grew."""
    lines = [f"{line['mark']} {line['text'].strip()[:90]}" for line in suspect["quote"]]
    paths = [f"leads to: {' > '.join(reach['through'][-4:])}" for reach in suspect["reaches"][:1]]
    return "\n".join([f"{Path(suspect['file']).name}, in {suspect['function']}", *lines, *paths])


def question_of(hotdiff: str, case: Case, count: int) -> Question | None:
    report = case.triage(hotdiff, "--model", "none", "--suspects", str(count))
    suspects, delta = report["suspects"], report["delta"]
    if not suspects:
        return None

    callers = " > ".join(step["name"][-40:] for step in delta["path"][-5:])
    return Question(
        case,
        f"slower: {', '.join(function['name'][-40:] for function in delta['grown'][:3])}; called by way of {callers}",
        [described(suspect) for suspect in suspects],
        np.array([suspect["evidence"]["score"] for suspect in suspects]),
        np.array([suspect["id"] in case.culprits() for suspect in suspects]),
        suspects[0]["evidence"]["share"] >= SURE,
    )


class CrossEncoder:
    """Is fine-tuned to give the culprit the highest score among a case's (what grew, change) pairs."""

    def __init__(self, questions: list[Question]) -> None:
        torch.manual_seed(1)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(CROSS_ENCODER)
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(CROSS_ENCODER).train()
        optimizer = torch.optim.AdamW(self.model.base_model.encoder.parameters(), LEARNING_RATE)

        examples = [question for question in questions if question.is_right.any()] * EPOCHS
        random.Random(1).shuffle(examples)
        for question in examples:
            logits = self.logits(question)
            optimizer.zero_grad()
            (logits.logsumexp(0) - logits[question.is_right].logsumexp(0)).backward()
            optimizer.step()
        self.model.eval()

    def logits(self, question: Question) -> Any:  # noqa: ANN401
        grew = [question.what_grew] * len(question.changes)
        pairs = self.tokenizer(grew, question.changes, padding=True, truncation=True, max_length=160, return_tensors="pt")
        return self.model(**pairs).logits[:, 0]

    def votes(self, question: Question) -> Numbers:
        return np.array(self.logits(question).tolist())


def cross_encoder_votes(training: list[Question], held_out: list[Question]) -> list[Numbers]:
    """A model knows its own examples too well to show its worth, so each fold is scored by one that has not seen it."""
    packages = sorted({question.case.recipe.name() for question in training})
    folds = [packages.index(question.case.recipe.name()) % FOLDS for question in training]
    models = [CrossEncoder([one for one, own in zip(training, folds, strict=True) if own != fold]) for fold in range(FOLDS)]
    votes = [models[fold].votes(question) for question, fold in zip(training, folds, strict=True)]
    return votes + [np.mean([model.votes(question) for model in models], axis=0) for question in held_out]


def large_model_votes(questions: list[Question]) -> list[Numbers]:
    """Asks which change is the cause, and takes the odds of each letter. The changes are shuffled, to hide the evidence's order."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(LARGE)
    # This takes 13 GB. A shorter type would halve that, but most processors run it many times as slowly.
    model = transformers.AutoModelForCausalLM.from_pretrained(LARGE, dtype=torch.float32)
    letters = [tokenizer.encode(f" {letter}", add_special_tokens=False)[0] for letter in LETTERS]

    all_votes = []
    for number, question in enumerate(questions):
        votes = np.zeros(len(question.changes))
        if not question.is_sure:
            order = random.Random(number).sample(range(len(votes)), len(votes))
            options = "\n\n".join(f"Change {letter}: {question.changes[at]}" for letter, at in zip(LETTERS, order, strict=False))
            asked = f"A program became slower.\n{question.what_grew}\n\n{options}\n\nWhich change made it slower?"
            prompt = f"<|im_start|>user\n{asked}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\nThe cause is change"
            with torch.no_grad():
                logits = model(**tokenizer(prompt, return_tensors="pt"), logits_to_keep=1).logits[0, -1]
            votes[order] = logits[letters[: len(order)]].tolist()
        all_votes.append(votes)
    return all_votes


def main() -> None:
    hotdiff, folder, model = sys.argv[1:]
    count = len(LETTERS) if model == "large" else 6
    questions = [question for case in labelled_in(folder) if (question := question_of(hotdiff, case, count))]
    training, held_out = ([one for one in questions if one.case.recipe.is_held_out() == wanted] for wanted in (False, True))
    votes = large_model_votes(training + held_out) if model == "large" else cross_encoder_votes(training, held_out)

    choices = [Choice(own[:, None] - own.mean(), one.is_right, one.scores) for one, own in zip(training, votes, strict=False)]
    [weight] = choice.fit(choices, 1.0, [(0, None)])
    answered = list(zip(held_out, votes[len(training) :], strict=True))
    read = [(question, own) for question, own in answered if own.any()]
    print(f"it read {len(read)} of {len(held_out)} cases, and its weight is {weight:.2f}")
    print(f"of those, first by itself: {sum(question.is_right[own.argmax()] for question, own in read)}")
    print(f"by chance: {sum(question.is_right.mean() for question, _ in read):.1f}")
    print(f"by the evidence: {sum(question.is_first(0 * own) for question, own in read):.0f}")
    print(f"by both: {sum(question.is_first(weight * own) for question, own in read):.0f}")
    gains = [question.is_first(weight * own) - question.is_first(0 * own) for question, own in answered]
    print("it adds, in points of first places:", interval(gains, [question.case.recipe.name() for question in held_out]))


if __name__ == "__main__":
    main()
