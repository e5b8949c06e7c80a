"""A default check reaches the sizes and the indices of real models."""

from conftest import HERE
from reach_targets import targets

FILE = HERE / "reach_targets.py"


def test_a_default_check(shell):
    names = [target.name for target in targets if target.name.startswith("reach/")]
    records = shell.report(1, "check", *(f"{FILE}::{name}" for name in names), "--first")
    kinds = {name: [f["kind"] for f in record["findings"]] for name, record in records.items()}
    assert kinds == dict.fromkeys(names, ["output"]) | {"reach/grid": ["launch"]}, shell.output


def test_a_campaign(shell):
    record = shell.report(1, "fuzz", f"{FILE}::reach/pair", "--first")["reach/pair"]
    assert record["findings"][0]["elements"] > 256 * 256


def test_an_offset_from_a_table_wraps(shell):
    options = ("--large", "--first", "--cases", 100)
    records = shell.report(1, "check", f"{FILE}::table/int32", f"{FILE}::table", *options)
    assert "more than 2^31 elements" in "; ".join(records["table/int32"]["findings"][0]["needs"])
    assert records["table"]["verdict"] == "pass"


def test_an_accident_on_an_empty_input_is_a_finding_and_a_refusal_is_none(shell):
    records = shell.report(1, "check", f"{FILE}::empty/divides", f"{FILE}::empty", "--cases", 200)
    assert [finding["kind"] for finding in records["empty/divides"]["findings"]] == ["rejected"]
    assert records["empty"]["verdict"] == "pass"
