"""Made-up documents for the workloads."""

import json
import random
from collections.abc import Callable

SYLLABLES = ["ka", "ru", "mi", "so", "ten", "al", "bri", "do", "fe", "lun", "pos", "e"]
DOCUMENTS = 8


class Writer:
    """Writes rows of one shape."""

    def __init__(self) -> None:
        self.random = random.Random(1)

    def word(self) -> str:
        return "".join(self.random.choices(SYLLABLES, k=self.random.randint(1, 4)))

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
            "yaml": lambda: f"- name: {words(3)}\n  size: {number()}\n  tags: [{word()}, '{word()}']\n  more:\n    {word()}: 1.5",
            "html": lambda: f'<div class="{word()}"><p>{words(5)} <a href="/{word()}?n={at}">{word()}</a> &amp; <b>co</b></p></div>',
            "css": lambda: f".{word()} > a:hover, #{word()} {{ color: #{number():06}; margin: 0 {at}px; background: url(a.png) }}",
            "python": lambda: f"def f{at}(a, b={number()}):\n    if a > b:\n        return [x * 2 for x in a.{word()}_('{word()}')]\n",
            "javascript": lambda: f"function f{at}(a, b) {{ if (a > {number()}) return g({{ k: '{words(2)}', n: [a, b * 2] }}); }}",
            "dates": lambda: f"{1990 + at}-{at % 12 + 1:02}-{number() % 28 + 1:02}T{at % 24:02}:{number() % 60:02}:07+02:00",
            "urls": lambda: f"https://{word()}.{word()}.org/{word()}/{number()}/{word()}.html?q={word()}%20{word()}&n={at}#{word()}",
            "versions": lambda: f"{at % 7}.{number() % 30}.{number() % 9}{['', '', '-rc.1', '-beta.2'][at % 4]}",
        }
        return rows[kind]()


def documents(kind: str, length: int) -> str:
    """Several documents of one kind, each of this many rows, with form feeds between them."""
    writer = Writer()

    def document() -> str:
        rows = [writer.row(kind, at) for at in range(length)]
        text = (",\n" if kind == "json" else "\n").join(rows)
        return {"json": f"[{text}]", "xml": f"<list>{text}</list>"}.get(kind, text + "\n")

    return "\f".join(document() for _ in range(DOCUMENTS))
