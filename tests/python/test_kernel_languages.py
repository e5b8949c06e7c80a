"""CuTe DSL and TileLang compile for the emulator, unchanged."""

import textwrap

import pytest
from test_adapters import CHANGED

CUTE = """
    import cuda.bindings.driver as driver
    import cutlass.cute as cute
    import torch
    from cutlass.cute.runtime import from_dlpack

    @cute.kernel
    def double(x: cute.Tensor, y: cute.Tensor):
        i = cute.arch.block_idx()[0] * 128 + cute.arch.thread_idx()[0]
        if i < cute.size(x) + BEYOND:
            y[i] = x[i] * 2.0

    @cute.jit
    def launch(x: cute.Tensor, y: cute.Tensor, stream: driver.CUstream):
        grid = [(cute.size(x) + 127) // 128, 1, 1]
        double(x, y).launch(grid=grid, block=[128, 1, 1], stream=stream)

    x = torch.randn(300, device="cuda")
    y = torch.empty_like(x)
    stream = driver.CUstream(torch.cuda.current_stream().cuda_stream)
    tensors = [from_dlpack(t).mark_layout_dynamic() for t in (x, y)]
    cute.compile(launch, *tensors, stream)(*tensors, stream)
    assert torch.equal(y, 2 * x)
"""
# The DSL writes a tensor map's bytes itself. The box is swizzled, and reaches beyond the tensor.
CUTE_TMA = """
    import cutlass, cutlass.cute as cute, cutlass.utils, torch
    from cutlass.cute.nvgpu import cpasync
    from cutlass.cute.runtime import from_dlpack

    @cute.kernel
    def fetch(atom: cute.CopyAtom, x: cute.Tensor, y: cute.Tensor, layout: cute.ComposedLayout):
        full = cute.arch.alloc_smem(cutlass.Int64, 1)
        room = cute.arch.alloc_smem(y.element_type, 8 * 64, 1024)
        box = cute.make_tensor(cute.recast_ptr(room, layout.inner), layout.outer)
        tile = cute.local_tile(x, (8, 64), (1, 1))
        to, source = cpasync.tma_partition(
            atom, 0, cute.make_layout(1), cute.group_modes(box, 0, 2), cute.group_modes(tile, 0, 2))
        with cute.arch.elect_one():
            cute.arch.mbarrier_init(full, 1)
            cute.arch.mbarrier_init_fence()
            cute.arch.mbarrier_arrive_and_expect_tx(full, 1024)
        cute.arch.sync_warp()
        cute.copy(atom, source, to, tma_bar_ptr=full)
        cute.arch.mbarrier_wait(full, 0)
        for i in range(cute.arch.thread_idx()[0], 8 * 64, 32):
            y[i] = box[i]

    @cute.jit
    def launch(x: cute.Tensor, y: cute.Tensor):
        rows = cute.make_layout((8, 64), stride=(64, 1))
        layout = cute.make_composed_layout(cute.make_swizzle(3, 4, 3), 0, rows)
        load = cpasync.CopyBulkTensorTileG2SOp()
        atom, indices = cpasync.make_tiled_tma_atom(load, x, layout, (8, 64))
        fetch(atom, indices, y, layout).launch(grid=[1, 1, 1], block=[32, 1, 1])

    x = torch.randn(13, 128, device="cuda").half()[:, :100]
    y = x.new_empty(8, 64)
    tensors = [from_dlpack(t, assumed_align=16) for t in (x, y)]
    cute.compile(launch, *tensors)(*tensors)
    assert torch.equal(y, torch.nn.functional.pad(x[8:, 64:], (0, 28, 0, 3)))
    pairs = cutlass.utils.HardwareInfo().get_max_active_clusters(2)
    assert 0 < 2 * pairs <= torch.cuda.get_device_properties().multi_processor_count
"""
TILELANG = """
    import tilelang, tilelang.language as T, torch

    @T.prim_func
    def product(a: T.Tensor((64, 96), "float16"), b: T.Tensor((96, 64), "float16"),
                c: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            left = T.alloc_shared((64, 32), "float16")
            right = T.alloc_shared((32, 64), "float16")
            sums = T.alloc_fragment((64, 64), "float32")
            T.clear(sums)
            for step in T.Pipelined(3, num_stages=2):
                T.copy(a[0, step * 32], left)
                T.copy(b[step * 32, 0], right)
                T.gemm(left, right, sums)
            T.copy(sums, c)

    a, b = (torch.randn(shape, device="cuda").half() for shape in ((64, 96), (96, 64)))
    c = tilelang.compile(product, out_idx=[2])(a, b)
    torch.testing.assert_close(c, a.float() @ b.float(), atol=1e-4, rtol=1e-4)
"""

# Before a kernel is blamed, the adapter of each library in use has to pass its trial.
WRONG = """
    import fusecheck
    options = {"dtypes": "float32", "layouts": "dense", "backward": False, "skip": "unvalidated"}
    targets = [fusecheck.Target("wrong", torch.abs, torch.neg, "x[8]", **options)]
"""
DOUBLED = """
    def doubled(x):
        y = torch.empty_like(x)
        launch(*(from_dlpack(t) for t in (x, y)), stream)
        return y

    targets.append(fusecheck.Target("doubled", doubled, torch.neg, "x[8]", **options))
"""
PRODUCT = """
    def negated(a, b):
        return -tilelang.compile(product, out_idx=[2])(a, b)

    def reference(a, b):
        return a.float() @ b.float()

    options["dtypes"] = "float16"
    signature = "a[64, 96], b[96, 64]"
    targets.append(fusecheck.Target("negated", negated, reference, signature, **options))
"""


@pytest.fixture(autouse=True)
def only_the_emulator(device):
    if device != "emulator":
        pytest.skip("a GPU needs nothing of fusecheck for these")


@pytest.fixture
def path(release):
    folder = release("nvidia-cutlass-dsl==4.9.1")
    return [folder, folder / "nvidia_cutlass_dsl/dsl_packages"]


def verdicts(shell, source, path):
    records = shell.report(1, "check", shell.write("targets.py", source), "--first", path=path)
    return {name: record.get("reason", record["verdict"]) for name, record in records.items()}


def test_cute_dsl(shell, path):
    right, wrong = (shell.write(f"k{n}.py", CUTE.replace("BEYOND", str(n))) for n in (0, 1))
    assert "WATCHED kernel_cutlass_double" in shell(0, "audit", "python", right, path=path)
    [record] = shell.report(1, "audit", "python", wrong, path=path).values()
    [finding] = record["findings"]
    assert finding["kind"] == "bounds" and "k1.py:11" in finding["details"]["source"]


def test_cute_dsl_with_a_tensor_map(shell, path):
    script = shell.write("fetch.py", CUTE_TMA)
    output = shell(0, "audit", "--gpu", "b200", "python", script, path=path)
    assert "WATCHED kernel_cutlass_fetch" in output


def test_cute_dsl_passes_its_trial(shell, path):
    source = CUTE.replace("BEYOND", "0") + WRONG + DOUBLED
    assert verdicts(shell, source, path) == {"wrong": "fail", "doubled": "fail"}


def test_another_cute_dsl(shell, path):
    change = "d = BaseDSL; d.get_libs = d.get_shared_libs; del d.get_shared_libs"
    source = CUTE.replace("BEYOND", "0").partition("    x = torch.randn")[0] + WRONG + DOUBLED
    changed = CHANGED.format(module="cutlass.base_dsl.dsl", change=change)
    found = verdicts(shell, changed + textwrap.dedent(source + "    stream = None"), path)
    assert found["wrong"] == "fail"
    assert "does not support CuTe DSL 4.9.1: it has no cutlass.base_dsl.dsl" in found["doubled"]


def test_tilelang_passes_its_trial(shell, release):
    source = TILELANG.partition("    a, b = ")[0] + WRONG + PRODUCT
    found = verdicts(shell, source, [release("tilelang==0.1.16")])
    assert found == {"wrong": "fail", "negated": "fail"}


def test_tilelang(shell, release):
    script = shell.write("product.py", TILELANG)
    output = shell(0, "audit", "python", script, path=[release("tilelang==0.1.16")])
    assert "WATCHED product_kernel" in output
