"""Tasks in KernelBench's form, and the parts that the tests' answers are made of."""

import textwrap

TASK = """
import torch

class Model(torch.nn.Module):
    def forward(self, x, factor):
        return x.relu() * factor

batch_size = 2 * 8
shape = (300,)

def get_inputs():
    return [torch.rand(batch_size, *shape), 1.5]

def get_init_inputs():
    return []
"""
LARGE_TASK = TASK.replace("2 * 8", "3000").replace("300,", "400_000,")

KERNELS = """
import torch, triton, triton.language as tl

@triton.jit(do_not_specialize=["n"])
def scale(x, y, n, factor, floor):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + at, tl.maximum(tl.load(x + at, at < n), floor) * factor, at < n)

def launch(x, factor, n=None, floor=0.0):
    y = torch.empty_like(x)
    n = n or x.numel()
    scale[(triton.cdiv(n, 128),)](x, y, n, factor, floor)
    return y

def copy(x):
    return launch(x, 1.0, floor=-1e30)
"""


def answer_to(body, arguments="x, factor", setup="self.seen = {}", given=""):
    def method(head, text):
        return f"    def {head}:\n{textwrap.indent(textwrap.dedent(text).strip(), ' ' * 8)}\n"

    return (
        f"{KERNELS}\nclass ModelNew(torch.nn.Module):\n"
        + method(f"__init__(self, {given})", "super().__init__()\n" + textwrap.dedent(setup))
        + method(f"forward(self, {arguments})", body)
    )


def task_of(body, setup="pass", rows=8, width=48):
    """Its Model takes `width`, and is called with x[rows, width]."""
    text = answer_to(body, "x", setup, "width").removeprefix(KERNELS).replace("ModelNew", "Model")
    return f"""import torch
{text}
rows, width = {rows}, {width}
def get_inputs(): return [torch.rand(rows, width)]
def get_init_inputs(): return [width]
"""
