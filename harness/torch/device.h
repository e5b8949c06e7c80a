// The one device of this process, which LibTorch's allocator and dispatcher must be able to reach.
#pragma once

#include "harness/devices/executor.h"
#include "harness/devices/guarded_allocator.h"

namespace fusecheck {

struct Device {
  Device(Memory& its_memory, Executor& its_executor)
      : memory(its_memory), executor(its_executor), allocator(its_memory) {}

  Memory& memory;
  Executor& executor;
  GuardedAllocator allocator;
  bool in_caller = false;  // the worker is the user's own process
};

// Defined by the one implementation that a worker links. It outlives every tensor.
Device& linked_device();

// Set when a worker starts.
void set_current_device(Device& device);
Device& current_device();

}  // namespace fusecheck
