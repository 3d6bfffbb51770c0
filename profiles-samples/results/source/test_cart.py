import os
import time
from typing import Any

BUILD = os.environ["BUILD"]


def test_browse(benchmark: Any) -> None:
    benchmark.pedantic(time.sleep, args=(0.01,), rounds=20)


def test_cart(benchmark: Any) -> None:
    assert BUILD != "fails"
    benchmark.pedantic(time.sleep, args=(0.03 if BUILD == "slow" else 0.01,), rounds=20)
