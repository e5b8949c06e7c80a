"""The examples, and a bug that a published release has and a later one has not."""

import shutil

import pytest
from conftest import HERE
from fusecheck.base import paths

ROOT = HERE.parents[1]


def test_triton(shell):
    options = [
        "-p",
        "fusecheck.checking.pytest_plugin",
        "-p",
        "no:cacheprovider",
        f"--fusecheck-device={shell.device}",
    ]
    assert "2 passed" in shell.python(0, "-m", "pytest", ROOT / "examples/triton", *options)


def test_extension(shell):
    target = ROOT / "examples/extension/targets.py"
    assert shell.report(0, "check", target, "--cases", 200)["bias_silu"]["cases"] == 200
    assert "building" not in shell(0, "check", target, "--cases", 20)


def test_operators_in_an_extension_whose_header_changes(shell):
    shell.write("factor.h", "constexpr float kFactor = 2;")
    shell.write(
        "scale.cu",
        """
        #include <cuda_bf16.h>
        #include "factor.h"
        __global__ void scale(__nv_bfloat16* x) {
          x[blockIdx.x] = __float2bfloat16(__bfloat162float(x[blockIdx.x]) * kFactor);
        }
        void launch(void* x, int count, cudaStream_t stream) {
          scale<<<count, 1, 0, stream>>>(static_cast<__nv_bfloat16*>(x));
        }
        """,
    )
    shell.write(
        "binding.cpp",
        """
        #include <ATen/core/Tensor.h>
        #include <c10/cuda/CUDAStream.h>
        #include <torch/library.h>
        void launch(void* x, int count, cudaStream_t stream);
        TORCH_LIBRARY(mine, library) { library.def("scale_(Tensor(a!) x) -> ()"); }
        TORCH_LIBRARY_IMPL(mine, CUDA, library) {
          library.impl("scale_", [](at::Tensor& x) {
            TORCH_CHECK(x.is_contiguous());
            launch(x.data_ptr(), x.numel(), c10::cuda::getCurrentCUDAStream());
          });
        }
        """,
    )
    script = shell.write(
        "main.py",
        f"""
        import fusecheck, torch
        fusecheck.load("mine", ["binding.cpp", "scale.cu"], build_directory=".",
                       is_python_module=False,
                       extra_cuda_cflags=["-gencode", "arch=compute_90,code=sm_90"])
        fusecheck.check(torch.ops.mine.scale_, lambda x: x.mul_(2).new_empty(0).tolist(),
                        "x[N]: bfloat16 inout", cases=30, device="{shell.device}")
        """,
    )
    assert "PASS scale_" in shell.python(0, script)
    shell.write("factor.h", "constexpr float kFactor = 3;")
    assert "x is wrong" in shell.python(1, script)


def test_cmake_package_from_a_prefix(shell, tmp_path):
    if shutil.which("cmake") is None:
        pytest.skip("cmake is not on the PATH")
    shell.run(0, ["cmake", "--install", paths.libraries.parents[1], "--prefix", "prefix"])
    shutil.copytree(ROOT / "examples/cmake", tmp_path / "project")
    shell.run(
        0,
        [
            "cmake",
            "-S",
            "project",
            "-B",
            "out",
            f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        ],
    )
    shell.run(0, ["cmake", "--build", "out"])
    assert "PASS row_sum   300 cases" in shell.run(
        0, ["ctest", "--test-dir", "out", "-V", "-R", shell.device]
    )
    shell.run(0, ["prefix/bin/fusecheck", "fuzz", tmp_path / "out/librow_sum.so", "--cases", "20"])
    case = min(tmp_path.glob("corpus/*/coverage/*.json"))
    shell.run(0, ["prefix/bin/fusecheck", "keep", case, "--corpus", "project/cases"])
    assert str(tmp_path) not in next(tmp_path.glob("project/cases/*/*.json")).read_text()
    shell.run(0, ["cmake", "--build", "out"])
    kept = ["ctest", "--test-dir", "out", "-V", "-R", f"json.{shell.device}"]
    assert "PASS row_sum   1 case " in shell.run(0, kept)


@pytest.mark.parametrize(("version", "status"), [("0.5.2", 1), ("0.5.4", 0)])
def test_liger_s_layer_norm_at_odd_widths(shell, release, version, status):
    target = f"{ROOT}/benchmarks/hunts/liger_targets.py::layer_norm"
    path = [release(f"liger-kernel=={version}")]
    record = shell.report(status, "check", target, "--cases", 60, path=path)["layer_norm"]
    assert [f["needs"] for f in record["findings"]] == [["D is not a power of two"]] * status
