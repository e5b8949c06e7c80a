"""What the conformance tests share."""

import sys
from pathlib import Path

import pytest
from fusecheck.base import paths
from fusecheck.toolchain import engines


@pytest.fixture
def use_gpu():
    """Makes the emulator another GPU, for one test."""
    yield engines.engine("emulator").set_gpu
    engines.engine("emulator").set_gpu("h100")


@pytest.fixture
def model(monkeypatch, use_gpu):
    folder = Path(paths.build()["extras"]).parent / "releases" / "mmasim==2.1.1"
    if not folder.is_dir():
        pytest.skip("mmasim is not installed; scripts/test installs it")
    monkeypatch.setattr(sys, "path", [*sys.path, str(folder)])
    from mmasim.nv_ptx import sim

    return sim
