"""What an argument promises, dtypes as scalars, lists of tensors, and a wider reference."""

from conftest import HERE


def test_each_declaration_makes_the_difference(shell):
    records = shell.report(1, "check", HERE / "promise_targets.py", "--cases", 150)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output
    first = {name: record["findings"][0] for name, record in records.items() if "/" in name}
    assert first["contiguous/without"]["promise"] == "x[N, D]: contiguous"
    assert first["last_contiguous/without"]["promise"] == "x[N, D]: last_contiguous"
    # Dense rows of an odd length are not aligned either, which is a finding about sizes.
    assert "x[N, D]: aligned 16" in [f["promise"] for f in records["aligned/without"]["findings"]]
    assert first["cast/without"]["needs"] == ["out_dtype is float16"]
    assert first["lists/two"]["needs"] == ["K ≥ 3"]
    assert first["lists/empty"]["needs"] == ["K = 0"]
    for name in ("lists/two", "cast/without"):
        script = shell.script(first[name]["case_file"])
        assert "AssertionError" in shell.python(1, script, path=[HERE])
