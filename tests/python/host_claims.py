"""What tests do with a GPU from the host. It holds on a real one, and so must on the emulator."""

import ctypes
import io

import pytest
import torch
import torch.distributed as dist
from audited_ops import scale
from torch.utils.checkpoint import checkpoint


def test_a_graph_does_its_work_only_when_it_is_replayed():
    x, total = torch.ones(8, device="cuda"), torch.zeros(8, device="cuda")
    index, side = torch.tensor([1, 6], device="cuda"), torch.cuda.Stream()
    scale(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            total += x
        picked, noise = scale(x + 1, 3.0)[index], torch.rand_like(x)
        torch.cuda.current_stream().wait_stream(side)
    assert total.sum() == 0
    noises = []
    for step in (2, 5):
        x.copy_(torch.arange(8) * step)
        graph.replay()
        assert picked.tolist() == [3 * (step + 1), 3 * (6 * step + 1)]
        noises.append(noise.tolist())
    assert total.tolist() == [7 * i for i in range(8)] and noises[0] != noises[1]


def test_generators_have_a_seed_and_an_offset():
    torch.manual_seed(7)
    on_cpu, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first = torch.nn.functional.dropout(torch.ones(64, device="cuda"))
    assert state.view(torch.int64).tolist() == [7, 0] and torch.equal(on_cpu, torch.get_rng_state())
    assert torch.cuda.default_generators[0].get_offset() > 0
    torch.cuda.set_rng_state(state)
    assert torch.equal(first, torch.nn.functional.dropout(torch.ones(64, device="cuda")))


def test_checkpointing_draws_the_same_again():
    x = torch.ones(64, device="cuda", requires_grad=True)
    y = checkpoint(lambda x: x * torch.rand_like(x), x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, y)


@pytest.mark.parametrize("module", [torch.cuda, torch.accelerator])
def test_memory_is_counted(module):
    torch.ones(1, device="cuda")
    module.empty_cache()
    module.reset_peak_memory_stats()
    before = module.memory_allocated()
    torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    assert (module.memory_allocated(), module.max_memory_allocated()) == (
        before,
        before + (1 << 20),
    )


def test_a_tensor_is_saved_and_loaded():
    torch.save(x := torch.arange(6.0, device="cuda").view(2, 3).T, file := io.BytesIO())
    file.seek(0)
    assert (loaded := torch.load(file)).is_cuda and torch.equal(loaded, x)


def test_a_device_that_does_not_exist_is_refused():
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.zeros(1, device=f"cuda:{torch.cuda.device_count()}")


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_wait_can_be_forbidden():
    x = torch.ones(2, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        with pytest.raises(RuntimeError, match="synchronizing"):
            (x + 1).tolist()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_one_rank_has_collectives(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    x, gathered = torch.arange(3.0, device="cuda"), torch.zeros(3, device="cuda")
    dist.all_reduce(x)
    dist.all_gather([gathered], x)
    dist.destroy_process_group()
    assert gathered.tolist() == [0, 1, 2]


def test_nvml_describes_the_same_gpu():
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    device, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) == 0
    nvml.nvmlDeviceGetCudaComputeCapability(device, ctypes.byref(major), ctypes.byref(minor))
    assert (major.value, minor.value) == torch.cuda.get_device_capability() and torch.version.cuda


def call_blas(name, *arguments):
    """With the library that the process has loaded, whichever that is."""
    libraries = [None] if hasattr(ctypes.CDLL(None), name) else []
    library = f"libcublas{'Lt' * ('Lt' in name)}.so.{torch.version.cuda.partition('.')[0]}"

    def word(value):
        if isinstance(value, torch.Tensor):
            return ctypes.c_void_p(value.data_ptr())
        if isinstance(value, float):
            return ctypes.byref(ctypes.c_float(value))
        return ctypes.c_int64(value) if isinstance(value, int) else value

    assert ctypes.CDLL([*libraries, library][0])[name](*map(word, arguments)) == 0


def made_by(name, *arguments):
    call_blas(name, ctypes.byref(handle := ctypes.c_void_p()), *arguments)
    return handle


def whole_numbers(*shape, dtype=torch.float32):
    return torch.randint(-3, 4, shape).to("cuda", dtype)


@pytest.mark.parametrize(("dtype", "code"), [(torch.float32, 0), (torch.bfloat16, 14)])
@pytest.mark.parametrize("turns", [0, 1])
def test_cublas_multiplies(dtype, code, turns):
    a = whole_numbers(2, *[(5, 3), (3, 5)][turns], dtype=dtype)
    b, c = whole_numbers(2, 4, 8, dtype=dtype), whole_numbers(2, 4, 3, dtype=dtype)
    expected = 2 * b[..., :5].cpu().float() @ (a.mT if turns else a).cpu().float() - c.cpu()
    operands = [a, code, a.stride(1), 15, b, code, 8, 32, -1.0, c, code, 3, 12]
    handle = made_by("cublasCreate_v2")
    call_blas("cublasGemmStridedBatchedEx", handle, turns, 0, 3, 4, 5, 2.0, *operands, 2, 68, -1)
    assert torch.equal(c.cpu().float(), expected)


def test_cublaslt_multiplies_with_an_epilogue():
    x, weight, bias = whole_numbers(4, 8), whole_numbers(16, 8), whole_numbers(16)
    y, about = torch.zeros(4, 16, device="cuda"), made_by("cublasLtMatmulDescCreate", 68, 0)
    settings = {3: ctypes.c_int(1), 7: ctypes.c_int(6), 8: ctypes.c_void_p(bias.data_ptr())}
    for name, value in settings.items():  # A is turned, and a bias and a ReLU follow
        setting = ctypes.byref(value), ctypes.sizeof(value)
        call_blas("cublasLtMatmulDescSetAttribute", about, name, *setting)
    of_weight, of_x, of_y = (
        made_by("cublasLtMatrixLayoutCreate", 0, t.shape[1], t.shape[0], t.shape[1])
        for t in (weight, x, y)
    )
    operands = [1.0, weight, of_weight, x, of_x, 0.0, y, of_y, y, of_y]
    call_blas("cublasLtMatmul", made_by("cublasLtCreate"), about, *operands, 0, 0, 0, 0)
    assert torch.equal(y.cpu(), (x.cpu() @ weight.cpu().T + bias.cpu()).relu())
