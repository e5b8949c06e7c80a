"""Code that PyTorch's builder, TVM-FFI's or torch.compile makes runs on the emulator unchanged."""

import pytest
from conftest import HERE


@pytest.fixture(autouse=True)
def only_on_the_emulator(device):
    if device != "emulator":
        pytest.skip("on a GPU, these builders are left as they are")


def kinds(records):
    return {name: [f["kind"] for f in record["findings"]] for name, record in records.items()}


def test_load_inline_with_events_generators_and_the_stable_abi(shell):
    records = shell.report(1, "check", HERE / "built_targets.py", "--cases", 60)
    expected = {"aten": [], "aten/wrong": ["stream"], "stable": [], "stable/wrong": ["bounds"]}
    assert kinds(records) == expected, shell.output
    assert records["aten"]["verdict"] == records["stable"]["verdict"] == "pass"


def test_tvm_ffi_builds_for_the_emulator(shell, release):
    source = """
        import fusecheck, torch, tvm_ffi.cpp
        module = tvm_ffi.cpp.load_inline("twice", functions="run", cuda_sources='''
          __global__ void twice(const float* x, float* y, long count) {
            long i = blockIdx.x * 64L + threadIdx.x;
            if (i < count) y[i] = 2 * x[i];
          }
          void run(tvm::ffi::TensorView x, tvm::ffi::TensorView y, long count) {
            auto stream = (cudaStream_t)TVMFFIEnvGetStream(kDLCUDA, 0);
            twice<<<count / 64 + 1, 64, 0, stream>>>(
                (float*)x.data_ptr(), (float*)y.data_ptr(), count);
          }''')
        def target(name, more):
            def kernel(x):
                y = torch.empty_like(x)
                module.run(x, y, len(x) + more)
                return y
            return fusecheck.Target(name, kernel, lambda x: 2 * x, "x[N]", dtypes="float32",
                                    layouts="dense", backward=False, skip="unvalidated")
        targets = [target("right", 0), target("wrong", 1)]
    """
    file, path = shell.write("ffi.py", source), [release("apache-tvm-ffi==0.1.16")]
    records = shell.report(1, "check", file, "--cases", 60, path=path)
    assert kinds(records) == {"right": [], "wrong": ["bounds"]}, shell.output
    assert records["right"]["verdict"] == "pass"


def test_a_compiled_function_is_never_run_eagerly(shell):
    source = """
        import fusecheck, torch
        def scaled(x, factor):
            return x * factor + (not torch.compiler.is_compiling())
        target = fusecheck.Target(
            "scaled", torch.compile(scaled, dynamic=False), lambda x, factor: x * factor,
            "x[4], factor in {2, 3, 4, 5, 6, 7, 8, 9, 10, 11}", dtypes="float32", layouts="dense",
            skip="unvalidated")
    """
    record = shell.report(0, "check", shell.write("compiled.py", source), "--cases", 40)["scaled"]
    assert record["cases"] == 40 and "triton_poi_fused" in shell.output
