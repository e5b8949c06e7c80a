"""Baselines and --fail-on excuse a finding by its cause."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from test_causes import TARGETS, needs_of


def test_findings_with_a_rarer_trigger_only_warn(shell):
    options = ["--cases", 100, "--fail-on", "common"]
    record = shell.report(1, "check", f"{TARGETS}::size_and_layout", *options)["size_and_layout"]
    assert needs_of(record["findings"]) == ["D ≥ 40"]
    assert needs_of(record["warnings"]) == ["x is not contiguous"]
    shell(0, "check", f"{TARGETS}::second_backward", *options)


def test_a_waiver_is_as_narrow_as_its_cause(shell):
    options = ["--cases", 200, "--baseline", "known.json"]
    shell(0, "check", f"{TARGETS}::second_backward", *options, "--update-baseline")
    known = Path("known.json")
    known.write_text(known.read_text().replace('"second_backward"', '"two_triggers"'))
    record = shell.report(1, "check", f"{TARGETS}::two_triggers", *options)["two_triggers"]
    assert needs_of(record["waived"]) == ["a second backward on the same graph"]
    assert needs_of(record["findings"]) == ["x needs no gradient"]


def test_tests_of_one_name_have_their_own_waivers_and_update_at_once(shell):
    test = """
        import fusecheck

        def test_forward():
            fusecheck.check(lambda x: x * 3, lambda x: x * 2, "x[N]: const", cases=20)
        """
    files = [shell.write(f"test_{name}.py", test) for name in ("norm", "rope", "conv", "loss")]
    pytest_ = ["-m", "pytest", "-p", "fusecheck._pytest_plugin", "-p", "no:cacheprovider"]
    pytest_ += [f"--fusecheck-device={shell.device}", "--fusecheck-baseline=known.json"]
    with ThreadPoolExecutor() as pool:
        update = [*pytest_, "--fusecheck-update-baseline"]
        list(pool.map(lambda file: shell.python(0, *update, file), files[:3]))
    waivers = json.loads(Path("known.json").read_text())["waivers"]
    assert sorted(waiver["file"] for waiver in waivers) == sorted(files[:3])
    assert "1 failed, 1 passed" in shell.python(1, *pytest_, files[0], files[3])
