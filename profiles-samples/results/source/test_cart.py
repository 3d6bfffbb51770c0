import os
import time

BUILD = os.environ["BUILD"]


def test_browse(benchmark):
    benchmark.pedantic(time.sleep, args=(0.01,), rounds=20)


def test_cart(benchmark):
    assert BUILD != "fails"
    benchmark.pedantic(time.sleep, args=(0.03 if BUILD == "slow" else 0.01,), rounds=20)
