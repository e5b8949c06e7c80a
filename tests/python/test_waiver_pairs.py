"""For any two planted bugs in one operation, the waiver of one does not cover the other."""

from planted_targets import BUGS

TARGETS = __file__.replace("test_waiver_pairs", "planted_targets")
OPTIONS = ["--baseline", "known.json"]
# A waiver may cover a milder error in the same result, with the same needs.
MILDER = {("far_off", "slightly_off"), ("shifted", "slightly_off")}


def test_no_waiver_covers_another_bug(shell, monkeypatch):
    shell.on("emulator")(0, "check", TARGETS, *OPTIONS, "--cases", 60, "--update-baseline")
    covered = set()
    # On a GPU, each bug meets only its neighbours, which are the most like it.
    for shift in range(1, len(BUGS)) if shell.device == "emulator" else (1, len(BUGS) - 1):
        monkeypatch.setenv("SHIFT", str(shift))
        # An offset outgrows a wrong factor only on small values, which few cases have.
        options = ["--first", "--cases", 400, "--seed", shift, "--corpus", f"corpus{shift}"]
        records = shell.report(1, "check", TARGETS, *OPTIONS, *options)
        for i, old in enumerate(BUGS):
            if records[old]["verdict"] != "fail":
                covered.add((old, BUGS[(i + shift) % len(BUGS)]))
    assert covered <= MILDER
