"""Made-up documents for the workloads."""

import json
import random
from collections.abc import Callable

SYLLABLES = ["ka", "ru", "mi", "so", "ten", "al", "bri", "do", "fe", "lun", "pos", "e"]
DOCUMENTS = 8


class Writer:
    """Writes rows of one shape. `stretch` makes every word that many times longer."""

    def __init__(self, stretch: int) -> None:
        self.random = random.Random(1)
        self.stretch = stretch

    def word(self) -> str:
        return "".join(self.random.choices(SYLLABLES, k=self.random.randint(1, 4) * self.stretch))

    def words(self, count: int) -> str:
        return " ".join(self.word() for _ in range(count))

    def number(self) -> int:
        return self.random.randint(1, 99999)

    def row(self, kind: str, at: int) -> str:
        word, words, number = self.word, self.words, self.number
        rows: dict[str, Callable[[], str]] = {
            "prose": lambda: f'{words(5).capitalize()}, "{words(2)}" {number()} {words(4)}.',
            "markdown": lambda: f"{['## ', '- ', '', '> '][at % 4]}{words(4)} *{word()}* [{word()}](/{word()}) `{word()}`\n",
            "json": lambda: json.dumps({"id": number(), "name": words(3), "price": number() / 100, "tags": [word()] * 3}),
            "xml": lambda: f'<item id="{number()}" kind="{word()}">{words(5)} &amp; co</item>',
            "csv": lambda: f'{number()},{word()}{number()},"{words(3)}",{number() / 100},{word()}',
            "sql": lambda: f"select {word()}_a, count(*) from {word()}_t where b > {number()};",
            "toml": lambda: f'[t{at}]\nname = "{words(3)}"\nsizes = [{number()}, {number()}]',
            "http": lambda: f"GET /{word()}/{number()} HTTP/1.1\r\nHost: {word()}.example\r\nAccept: {words(4)}\r\n\r",
        }
        return rows[kind]()


def documents(kind: str, stretch: int = 1) -> str:
    """Several documents of one kind, with form feeds between them."""
    writer = Writer(stretch)

    def document() -> str:
        rows = [writer.row(kind, at) for at in range(40)]
        text = (",\n" if kind == "json" else "\n").join(rows)
        return {"json": f"[{text}]", "xml": f"<list>{text}</list>"}.get(kind, text + "\n")

    return "\f".join(document() for _ in range(DOCUMENTS))
