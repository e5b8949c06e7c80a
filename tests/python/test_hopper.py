"""Whole pipelines of TMA, mbarriers and wgmma pass, and a fault in one is a race."""

import pytest
from conftest import HERE


@pytest.mark.parametrize("version", ["installed", "triton==3.6.0"])
def test_pipelines(shell, release, version):
    if shell.device != "emulator":
        pytest.skip("a GPU hides the race")
    path = [] if version == "installed" else [release(version)]
    targets = HERE / "hopper_targets.py"
    records = shell.report(1, "check", targets, "--cases", 20, "--first", path=path)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output
    assert "fp8" in records["scaled_gemm"]["notes"][0]
    [race] = records["scaled_gemm/frees-early"]["findings"]
    assert race["kind"] == "race"
    assert all("scaled_gemm.cuh:" in race["details"][line] for line in ("source", "other"))
