"""Run with `pytest examples/triton`. It needs no GPU."""

import fusecheck
import pytest
from softmax import HastySoftmax, Softmax


def reference(x):
    return x.softmax(-1)


def test_softmax():
    fusecheck.check(Softmax.apply, reference, "x[..., D]", cases=200)


def test_the_hasty_one_is_caught(tmp_path):
    with pytest.raises(fusecheck.Failure, match="upstream gradient 0") as caught:
        fusecheck.check(HastySoftmax.apply, reference, "x[..., D]", cases=50, corpus=tmp_path)
    print(caught.value)
