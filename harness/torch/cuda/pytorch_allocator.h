// Serves PyTorch's allocations on a real GPU from the guarded allocator.
#pragma once

namespace fusecheck {

// It must come before PyTorch's first allocation, and cannot be undone.
void guard_pytorch_allocations();

}  // namespace fusecheck
