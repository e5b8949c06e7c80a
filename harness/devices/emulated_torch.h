// Makes LibTorch, whether or not it was built with CUDA, hold tensors that say cuda:0 in host
// memory.
#pragma once

namespace fusecheck {

// Before anything asks LibTorch about CUDA, since it keeps the first answer.
void install_emulated_hooks();

// These two come after the targets have loaded, and override what libtorch_cuda brought with them.
void install_emulated_backend();
void install_emulated_operators();

}  // namespace fusecheck
