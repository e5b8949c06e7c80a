"""Each of a target's options allows what it is for, and nothing passes without it."""

from conftest import HERE


def test_each_option_makes_the_difference(shell):
    records = shell.report(1, "check", HERE / "option_targets.py", "--cases", 60)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output
    assert len(verdicts) == 23
    assert records["module"]["signature"].startswith(
        "x[B, In], Out = M, gain[In], linear_weight[M, In]"
    )
    assert "In > M" in records["module/without"]["findings"][0]["needs"]
