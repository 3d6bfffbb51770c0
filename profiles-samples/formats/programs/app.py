"""`spin` takes most of the time."""


def spin(count: int) -> int:
    return sum(map(abs, range(count)))


def hot() -> int:
    return spin(9_000_000)


def warm() -> int:
    return sum(map(abs, range(2_000_000)))


def main() -> None:
    hot()
    warm()


main()
