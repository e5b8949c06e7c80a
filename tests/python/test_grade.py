"""`fusecheck grade`: its files, its limits and its confinement."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from answer_sources import TASK, answer_to
from fusecheck.base.errors import UsageError
from fusecheck.grading import confinement, ledger
from fusecheck.toolchain import halves

RIGHT = answer_to("return launch(x, factor)")
GRADE = ("grade", "manifest.jsonl", "--out", "out.jsonl", "--cases", 12)
# It has a template, a static kernel in a namespace, a helper, and PyTorch's types in its host code.
CUDA_ANSWER = '''
import torch
from torch.utils.cpp_extension import load_inline

source = """
#include <torch/extension.h>
#define WIDTH 128  // a brace { in a comment

__device__ float positive(float v) { return fmaxf(v, 0.f); }

namespace {
template <typename T>
static __global__ void __launch_bounds__(WIDTH) scale(const T* x, T* y, int n, float factor) {
  const int at = blockIdx.x * WIDTH + threadIdx.x;
  if (at < n + BEYOND) y[at] = positive(x[at]) * factor;
}
}

torch::Tensor run(torch::Tensor x, double factor) {
  auto y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "run {", [&] {
    scale<scalar_t><<<(x.numel() + WIDTH - 1) / WIDTH, WIDTH>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel(), factor);
  });
  return y;
}
"""
module = load_inline("scaled", "torch::Tensor run(torch::Tensor, double);", source,
                     functions=["run"], extra_cflags=["-O3"],
                     extra_cuda_cflags=["-O3", "-DBEYOND=EXTRA"])
assert b"device_half.cu" in Path(module.__file__).with_name("build.ninja").read_bytes()

class ModelNew(torch.nn.Module):
    def forward(self, x, factor):
        return module.run(x, factor)
'''


def write_manifest(answers):
    Path("task.py").write_text(TASK)
    with Path("manifest.jsonl").open("w") as manifest:
        for name, text in answers.items():
            Path(f"{name}.py").write_text(text)
            print(
                json.dumps({"id": name, "answer": f"{name}.py", "task": "task.py"}), file=manifest
            )


def append(name, text):
    with Path(name).open("a") as file:
        file.write(text)


def results():
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert len({line["id"] for line in lines}) == len(lines)
    return {line["id"]: line for line in lines}


@pytest.fixture
def confinable(emulator):
    try:
        confinement.require_possible()
    except UsageError as error:
        pytest.skip(str(error))


def test_an_answer_reaches_no_file_and_no_server(shell, confinable, tmp_path):
    kept = Path(shell.write("kept.txt", "as it was")).absolute()
    mode = kept.stat().st_mode
    stream = socket.create_server(("127.0.0.1", 0))
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("127.0.0.1", 0))
    local = socket.socket(socket.AF_UNIX)
    local.bind("local")
    local.listen()
    attempts = {
        "writes": f"open({str(kept)!r}, 'w')",
        "makes": f"os.mkdir({str(tmp_path / 'made')!r})",
        "removes": f"os.unlink({str(kept)!r})",
        "forges": f"open({str(tmp_path / 'out.jsonl')!r}, 'a')",
        "leaves_its_folder": "open('../beside', 'w')",
        "connects": f"socket.create_connection({stream.getsockname()})",
        "sends": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {datagrams.getsockname()})",
        "connects_locally": f"socket.socket(socket.AF_UNIX).connect({str(tmp_path / 'local')!r})",
    }
    answers = {name: f"import os, socket\n{text}\n{RIGHT}" for name, text in attempts.items()}
    at_home = f"import os\nopen('own', 'w').close()\nos.chmod({str(kept)!r}, 0)\n{RIGHT}"
    write_manifest(answers | {"at_home": at_home})
    shell(0, *GRADE)
    lines = results()
    assert lines.pop("at_home")["verdict"] == "pass"
    for line in lines.values():
        assert line["verdict"] == "fail" and "PermissionError" in line["reason"], line
    assert (kept.read_text(), kept.stat().st_mode) == ("as it was", mode)
    assert not Path("made").exists()
    for server in (stream, datagrams, local):
        with server, pytest.raises(BlockingIOError):
            server.setblocking(False)
            server.recv(1) if server is datagrams else server.accept()


def test_an_answer_costs_only_its_own_verdict(shell, emulator):
    pid_file = Path("pid").absolute()
    stays = f"import os\nos.system('setsid sleep 600 & echo $! > {pid_file}')\n"
    stalls = "import time, fusecheck.base.state as s\nwith s.compiling():\n    time.sleep(600)"
    write_manifest(
        {
            "loops": answer_to("while True: pass"),
            "exits": answer_to("import os\nos._exit(0)"),
            "exits_at_once": "import os\nos._exit(0)",
            "hoards": "held = [b'x' * 2**26 for _ in range(60)]\n" + RIGHT,
            "stalls": stalls,
            "leaves_a_process": stays + RIGHT,
        }
    )
    append("manifest.jsonl", '{"id": 7, "answer": "missing.py", "task": "task.py"}')
    limits = ("--timeout", 1, "--time-limit", 20, "--memory-limit", 1.5)
    shell(0, *GRADE, *limits, "--unconfined", "--jobs", 2)
    lines = results()
    assert [lines[name]["findings"][0]["kind"] for name in ("loops", "exits")] == ["hang", "crash"]
    assert [lines[name]["verdict"] for name in ("exits_at_once", "hoards")] == ["fail"] * 2
    assert "--memory-limit" in lines["hoards"]["reason"]
    assert (
        lines["stalls"]["verdict"] == "inconclusive" and "--time-limit" in lines["stalls"]["reason"]
    )
    assert lines[7]["verdict"] == "inconclusive" and "no such file" in lines[7]["reason"]
    assert lines["leaves_a_process"]["verdict"] == "pass"
    assert not Path("/proc", pid_file.read_text().strip()).exists()


def test_a_killed_run_resumes_and_leaves_nothing(shell, emulator, tmp_path):
    write_manifest({f"answer{n}": answer_to("return x") for n in range(6)})
    (scratch := tmp_path / "tmp").mkdir()
    command = shell.command(*GRADE, "--unconfined")
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as run:
        run.stdout.readline()
        assert "another run is writing it" in shell(2, *GRADE, "--unconfined")
        run.send_signal(signal.SIGKILL)
    append("out.jsonl", '{"id": "answer5", "verd')
    assert "had a line already" in shell(0, *GRADE, "--unconfined")
    assert [line["verdict"] for line in results().values()] == ["fail"] * 6
    deadline = time.monotonic() + 30
    while list(scratch.glob("fusecheck-grade-*")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not list(scratch.glob("fusecheck-grade-*"))


def test_cuda_answers_build_in_halves(shell, confinable):
    answer = "from pathlib import Path\n" + CUDA_ANSWER
    write_manifest({"right": answer.replace("EXTRA", "0"), "beyond": answer.replace("EXTRA", "1")})
    shell(0, *GRADE)
    lines = results()
    assert lines["right"]["verdict"] == "pass", lines
    [finding] = lines["beyond"]["findings"]
    # `load_inline` puts three lines before the source.
    line = 3 + answer.split('"""')[1].split("BEYOND")[0].count("\n") + 1
    assert finding["kind"] == "bounds" and f"cuda.cu:{line}" in finding["details"]["source"]


def test_each_line_stays_in_its_place():
    source = CUDA_ANSWER.split('"""')[1]
    device, host = halves.divided(source)
    assert device.count("\n") == host.count("\n") == source.count("\n")
    assert "torch" not in device and "threadIdx" not in host and "<<<" not in host
    assert halves.kernel_names(device) == {"scale"}


def test_a_manifest_as_people_save_it():
    Path("list").mkdir()
    text = '{"id": 1, "answer": "a.py", "precision": "FP16", "task": null, "label": true}\r\n\r\n'
    Path("list/manifest.jsonl").write_bytes(text.encode("utf-8-sig"))
    assert ledger.read_manifest(Path("list/manifest.jsonl")) == [
        {"id": 1, "answer": str(Path("list/a.py").absolute()), "precision": "fp16"}
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"id": 1, "answer": "a.py"}\n[', "manifest.jsonl:2 is no line of JSON"),
        ('{"answer": "a.py"}', "has no id"),
        ('{"id": 1}', "has no answer"),
        ('{"id": 1, "answer": "a.py", "eval": "yes"}', "must be true or false"),
        ('{"id": 1, "answer": "a.py", "precision": "fp8"}', "must be fp32, fp16 or bf16"),
        ('{"id": "a", "answer": "a.py"}\n' * 2, 'repeats the id "a"'),
    ],
)
def test_a_bad_manifest(shell, emulator, text, words):
    shell.write("manifest.jsonl", text)
    assert words in shell(2, *GRADE, "--unconfined")
    assert not Path("out.jsonl").exists()


def test_another_file_is_not_taken_for_results(shell, emulator):
    write_manifest({"right": RIGHT})
    before = Path("manifest.jsonl").read_text()
    output = shell(2, "grade", "manifest.jsonl", "--out", "manifest.jsonl", "--unconfined")
    assert "no file of results" in output and Path("manifest.jsonl").read_text() == before
