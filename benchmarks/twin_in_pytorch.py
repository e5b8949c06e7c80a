"""Runs a twin on tensors from PyTorch's caching allocator: twin_in_pytorch.py LIBRARY NAME."""

import ctypes
import sys

import torch

library, name = sys.argv[1:]
# Live neighbours on both sides, as in any real program.
tensors = [torch.rand(256, device="cuda") for _ in range(5)]
pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors[1:4]]
ctypes.CDLL(library).launch_twin(name.encode(), *pointers)
torch.cuda.synchronize()
print("ran", name)
