#!/usr/bin/env python3
"""How many of the 200 bugs of paired_bugs.py a default `check --first` finds.

With --hypothesis, a Hypothesis loop gets the same minute for each operation instead. It calls the
operation twice for each example, and is credited with every bug whose conditions an example meets.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import BUILD

SECONDS = 60
TARGETS = Path(__file__).with_name("paired_bugs.py")


def checked(build: Path, seed: int) -> dict[str, float]:
    """The seconds after which each bug was found."""
    with tempfile.TemporaryDirectory() as folder:
        command = [f"{build}/bin/fusecheck", "check", str(TARGETS), "--first", "--seed", str(seed)]
        options = ["--device", "emulator", "--json", "report.json"]
        subprocess.run([*command, *options], cwd=folder, check=False, capture_output=True)
        records = json.loads(Path(folder, "report.json").read_text())["targets"]
    return {
        record["name"]: min(finding["found_after_seconds"] for finding in record["findings"])
        for record in records
        if record["verdict"] == "fail"
    }


def drawn_tensor(data: Any, shape: list[int], dtype: Any) -> Any:
    import torch
    from hypothesis import strategies as st

    families = [torch.randn, torch.randn, torch.randn, torch.zeros, torch.ones]
    values = data.draw(st.sampled_from(families))(shape)
    shift, power = data.draw(st.sampled_from([0, 0, 4, -4])), data.draw(st.integers(-14, 12))
    values = ((values + shift) * 2.0 ** data.draw(st.sampled_from([0, power]))).to(dtype)
    layouts = [
        lambda t: t,
        lambda t: t.repeat_interleave(2, -1)[..., ::2],
        lambda t: torch.cat([t, t], -1)[..., shape[-1] :],
        lambda t: t[:1].expand(shape),
        lambda t: t.mT.contiguous().mT if t.dim() > 1 else t,
    ]
    return data.draw(st.sampled_from(layouts))(values)


def looped(operation: Any, bugs: dict[str, Any], seed: int) -> dict[str, float]:
    import hypothesis
    import torch
    from hypothesis import strategies as st
    from paired_bugs import DTYPES

    found: dict[str, float] = {}
    start = time.monotonic()

    def example(data: Any) -> None:
        if time.monotonic() - start > SECONDS:
            raise KeyboardInterrupt
        length = st.integers(1, 17).flatmap(lambda bits: st.integers(1, 2**bits))
        sizes = {name: data.draw(st.integers(1, 4) | length) for name in operation.sizes}
        sizes[operation.sizes[0]] *= data.draw(st.integers(0, 9)) != 5
        hypothesis.assume(math.prod(max(size, 1) for size in sizes.values()) <= 2**21)
        dtype = getattr(torch, data.draw(st.sampled_from(DTYPES)))
        shapes = [[sizes[name] for name in names] for names in operation.tensors.values()]
        tensors = [drawn_tensor(data, shape, dtype) for shape in shapes]
        tensors = [tensor.requires_grad_(data.draw(st.booleans())) for tensor in tensors]
        arguments = (*tensors, data.draw(st.booleans()))
        call = operation.call(arguments)
        for output in (operation.run(*arguments), operation.run(*arguments)):
            if output.requires_grad:
                call["dy"] = call.get("dy", drawn_tensor(data, list(output.shape), dtype))
                output.backward(call["dy"])
        for name, bug in bugs.items():
            if name not in found and bug.fires(call):
                found[name] = time.monotonic() - start

    settings = hypothesis.settings(
        max_examples=10**9,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        hypothesis.seed(seed)(settings(hypothesis.given(st.data())(lambda data: example(data))))()
    except KeyboardInterrupt:
        return found
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BUILD, help="a build folder")
    parser.add_argument("--hypothesis", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="of the bugs and of the search")
    options = parser.parse_args()
    os.environ["PLANT_SEED"] = str(options.seed)
    sys.path.append(str(Path(__file__).parents[1] / "python"))
    from paired_bugs import OPERATIONS, plants

    bugs = plants(options.seed)
    found = {} if options.hypothesis else checked(options.build, options.seed)
    for operation in OPERATIONS if options.hypothesis else []:
        own = {name: bug for name, bug in bugs.items() if bug.operation is operation}
        found |= looped(operation, own, options.seed)
    for name in sorted(bugs.keys() - found.keys()):
        print(f"missed {name}:", ", and ".join(each.words for each in bugs[name].conditions))
    median = statistics.median(found.get(name, math.inf) for name in bugs)
    print(f"{len(found)} of {len(bugs)} found, half of all within {median:.2f} s")


if __name__ == "__main__":
    main()
