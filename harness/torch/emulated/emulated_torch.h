// Makes LibTorch, whether or not it was built with CUDA, hold tensors that say cuda in host
// memory. Both steps override what libtorch_cuda has brought, so they come after it has loaded.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <memory>

namespace fusecheck {

// Puts LibTorch back as it was when it is destroyed.
using Installation = std::shared_ptr<void>;

Installation emulate_backend();
Installation emulate_operators();
// For a library that overrides copy_, and falls back on PyTorch's own. It cannot be undone.
void emulate_copy_routine();

// As for torch.cuda.set_sync_debug_mode.
int& sync_debug_level();
// Raises as CUDA does for a wait that a recording has forbidden.
void require_wait(bool was_allowed);

// A CUDA generator has a seed and an offset, which kernels read. Operators draw from a CPU
// generator that is made of those.
at::Generator make_emulated_generator();
const at::Generator& emulated_generator();
at::Generator draw_on_cpu(at::Generator generator);

// Makes the current stream one that is not the default, and with `everywhere` tells libc10_cuda too
// if it is loaded.
void use_own_stream(bool everywhere);
void use_default_streams();

// While it lives, the CPU's default generator draws for CUDA's, and is then as it was.
class DefaultDraws {
 public:
  DefaultDraws();
  ~DefaultDraws();
  DefaultDraws(const DefaultDraws&) = delete;
  DefaultDraws& operator=(const DefaultDraws&) = delete;

 private:
  at::Generator cpu_;
  at::Tensor saved_;
};

}  // namespace fusecheck
