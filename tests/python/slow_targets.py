"""Targets that would run far past any --time."""

import time

import fusecheck


def hanging(x):
    while True:
        time.sleep(1)


def slow_and_wrong(x):
    time.sleep(0.4)
    return x + 1


def slow_when_large(x):
    time.sleep(1000 if x.numel() > 20000 else 0)
    return x * 2


def doubled(x):
    return x * 2


targets = [
    fusecheck.Target("hanging_reference", doubled, hanging, "x[N, D]"),
    fusecheck.Target("costly_trial", slow_and_wrong, doubled, "x[B, N, D]"),
    fusecheck.Target("costly_reference", doubled, slow_when_large, "x[N, D]"),
    fusecheck.Target("quick", doubled, doubled, "x[N, D]"),
]
