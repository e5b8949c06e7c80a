"""Autocast, graph replay and another device, for kernels that promise them."""

import pytest

TARGETS = """
    import fusecheck, torch

    def linear(x, weight):
        return x.contiguous() @ weight.contiguous()

    def into_buffer(x, weight):
        return x.new_zeros(len(x), weight.shape[1]).lerp_(linear(x, weight), 1)

    def waits(x):
        return x * 2 if x.sum().item() != 0.5 else x + x

    def target(name, kernel, reference, signature, **options):
        options |= {"layouts": "dense", "skip": "unvalidated"}
        return fusecheck.Target(name, kernel, reference, signature, **options)

    targets = [
        target("linear", linear, linear, "x[N, K], weight[K, M]", autocast=True),
        target("buffer", into_buffer, linear, "x[N, K], weight[K, M]"),
        target("buffer/autocast", into_buffer, linear, "x[N, K], weight[K, M]", autocast=True),
        target("twice", lambda x: x * 2, lambda x: x + x, "x[N]", graphs=True),
        target("waits", waits, lambda x: x + x, "x[N]"),
        target("waits/graphs", waits, lambda x: x + x, "x[N]", graphs=True),
    ]
"""


def test_each_promise_is_checked_only_where_it_is_made(shell):
    records = shell.report(1, "check", shell.write("promises.py", TARGETS), "--cases", 340)
    verdicts = {name: record["verdict"] for name, record in records.items()}
    assert verdicts == {name: "fail" if "/" in name else "pass" for name in records}, shell.output
    assert records["waits/graphs"]["findings"][0]["kind"] == "stream"
    finding = records["buffer/autocast"]["findings"][0]
    assert "autocast" in finding["needs"][0]
    assert "torch.autocast(" in shell(0, "show", "--python", finding["case_file"])


GUARDS = """
import torch, triton, triton.language as tl
import fusecheck

@triton.jit
def twice(x, y, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)

def unguarded(x, **placed):
    y = torch.empty_like(x := x.contiguous(), **placed)
    twice[(triton.cdiv(x.numel(), 64),)](x, y, x.numel())
    return y

def guarded(x):
    with torch.cuda.device(x.device):
        return unguarded(x)

def workspace_elsewhere(x):
    with torch.cuda.device_of(x):
        return unguarded(x, device="cuda:0").to(x.device)

def side_stream(x, device_of):
    side, main = torch.cuda.Stream(x.device), torch.cuda.current_stream(device_of(x))
    side.wait_stream(torch.cuda.current_stream(x.device))
    with torch.cuda.stream(side):
        y = unguarded(x)
    main.wait_stream(side)
    return y

def synchronized(x, device_of):
    with torch.cuda.stream(torch.cuda.Stream(x.device)):
        torch.cuda.synchronize()
        y = unguarded(x)
    torch.cuda.synchronize(device_of(x))
    return y

def moved(x):
    return guarded(x.to("cuda:0")).to(x.device)

class Function(torch.autograd.Function):  # autograd sets the device for backward
    forward = staticmethod(lambda ctx, x: guarded(x))
    backward = staticmethod(lambda ctx, grad: unguarded(grad))

extension = fusecheck.load("guards", "guards.cu")
kernels = {f.__name__: f for f in (unguarded, guarded, workspace_elsewhere, moved)}
for f in (side_stream, synchronized):
    kernels[f.__name__] = lambda x, f=f: f(x, lambda x: x.device)
    kernels[f.__name__ + "/current"] = lambda x, f=f: f(x, lambda x: None)
kernels |= {"cpp_guarded": lambda x: extension.twice(x, True, False), "function": Function.apply}
kernels |= {"cpp_unguarded": lambda x: extension.twice(x, False, False)}
kernels |= {"cpp_stream_first": lambda x: extension.twice(x, True, True)}
kernels |= {"mixed": lambda x: guarded(x) + torch.zeros(1, device="cuda")}
targets = [
    fusecheck.Target(name, kernel, lambda x: 2 * x, "x[N]: float32", other_device=True,
                     backward=name == "function")
    for name, kernel in kernels.items()
]
"""

GUARDS_IN_CUDA = """
#include <c10/cuda/CUDAGuard.h>
#include <torch/csrc/utils/pybind.h>
__global__ void add(float* y, int n) { for (int i = 0; i < n; ++i) y[i] += y[i]; }
at::Tensor twice(at::Tensor x, bool guards, bool stream_first) {
  const cudaStream_t first = c10::cuda::getCurrentCUDAStream();
  c10::cuda::OptionalCUDAGuard guard(guards ? std::optional(x.device()) : std::nullopt);
  at::Tensor y = x.clone(at::MemoryFormat::Contiguous);
  add<<<1, 1, 0, stream_first ? first : c10::cuda::getCurrentCUDAStream()>>>(
      y.data_ptr<float>(), y.numel());
  return y;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("twice", twice); }
"""


def test_a_missing_device_guard_is_found(shell):
    if shell.device != "emulator":
        pytest.skip("only the emulator has a second device")
    shell.write("guards.cu", GUARDS_IN_CUDA)
    records = shell.report(1, "check", shell.write("guards.py", GUARDS), "--cases", 60)
    needs = {name: [f["needs"] for f in record["findings"]] for name, record in records.items()}
    right = ("guarded", "cpp_guarded", "function", "moved", "side_stream", "synchronized")
    wrong = ("unguarded", "cpp_unguarded", "workspace_elsewhere", "mixed", "cpp_stream_first")
    wrong += ("side_stream/current", "synchronized/current")
    elsewhere = [["tensors on another device than the current one"]]
    assert needs == dict.fromkeys(right, []) | dict.fromkeys(wrong, elsewhere), shell.output
    assert "launched on device 0, and reads x, which is on device 1" in shell.output
    assert "launched on device 1, in a stream of device 0" in shell.output
    shell(1, "replay", records["unguarded"]["findings"][0]["case_file"])
