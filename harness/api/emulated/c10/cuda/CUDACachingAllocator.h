// Raw allocations, which come from the guarded allocator like any other.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda::CUDACachingAllocator {
inline namespace emulated {

inline Allocator* get() { return GetAllocator(kCUDA); }
inline void* raw_alloc(size_t bytes) { return get()->raw_allocate(bytes); }
inline void raw_delete(void* start) { get()->raw_deallocate(start); }
inline void emptyCache() {}
inline void recordStream(const DataPtr& /*data*/, CUDAStream /*stream*/) {}

}  // namespace emulated
}  // namespace c10::cuda::CUDACachingAllocator
