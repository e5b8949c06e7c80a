"""Writes seeds for each parser and fuzzes it: run.py FOLDER MAIN_BUILD [SECONDS]."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/conformance"))

import programs  # noqa: E402

FOLDER, BUILD = Path(sys.argv[1]), Path(sys.argv[2])
CASES = [path.read_bytes() for path in sorted(ROOT.glob("corpus/*/*.json"))]
SHORT_RUNS = {
    "ptx": 4000,
    "fatbin": 20000,
    "signature": 4000,
    "case": 1500,
    "baseline": 5000,
    "record": 1500,
}


def compiled(*flags):
    nvcc = re.search("CMAKE_CUDA_COMPILER:.*?=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    source, output = Path(__file__).with_name("seed.cu"), FOLDER / "compiled"
    subprocess.run(
        [nvcc, "-arch=compute_80", "-lineinfo", *flags, source, "-o", output], check=True
    )
    return output.read_bytes()


def ptx_seeds():
    by_opcode = {
        (name.split(".")[0], form.result): form for name, form in programs.all_forms().items()
    }
    return [compiled("-ptx"), *(programs.ptx(form).encode() for form in by_opcode.values())]


def record_seeds():
    report = FOLDER / "report.json"
    command = [
        BUILD / "bin/fusecheck",
        "check",
        "rope/mutates-input",
        "--device",
        "emulator",
        "--cases",
        "1",
    ]
    command += ["--corpus", FOLDER / "found", "--json", report]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    return [report.read_bytes()]


WAIVER = {"target": "t", "kind": "race", "subjects": ["x"], "layouts": [], "reason": "r"}
SEEDS = {
    "ptx": ptx_seeds,
    "fatbin": lambda: [compiled("-fatbin", *flags) for flags in ([], ["-no-compress"])],
    "signature": lambda: [json.loads(case)["signature"].encode() for case in CASES],
    "case": lambda: CASES,
    "baseline": lambda: [json.dumps({"format": 1, "waivers": [WAIVER]}).encode()],
    "record": record_seeds,
}


def fuzz(parser):
    limit = f"-max_total_time={sys.argv[3]}" if sys.argv[3:] else f"-runs={SHORT_RUNS[parser]}"
    options = [
        limit,
        f"-seed={int(not sys.argv[3:])}",
        "-timeout=20",
        "-close_fd_mask=1",
        "-max_len=16384",
    ]
    result = subprocess.run(
        [
            FOLDER / "fuzz_parsers",
            *options,
            f"-artifact_prefix={FOLDER}/{parser}-",
            FOLDER / parser,
        ],
        # LeakSanitizer does not work in every container.
        env=os.environ | {"PARSER": parser, "ASAN_OPTIONS": "detect_leaks=0"},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    done = result.returncode == 0
    print(
        f"{parser}: {result.stderr.splitlines()[-1] if done else result.stderr[-6000:]}", flush=True
    )
    return done


for parser, seeds in SEEDS.items():
    (FOLDER / parser).mkdir(exist_ok=True)
    for number, seed in enumerate(seeds()):
        (FOLDER / parser / f"seed-{number}").write_bytes(seed)
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    sys.exit(0 if all(list(pool.map(fuzz, SEEDS))) else 1)
