#include "harness/torch/cuda/transfers.h"

#include <algorithm>
#include <array>

#include "harness/torch/cuda/cuda_memory.h"

namespace fusecheck {
namespace {

constexpr size_t kMaxTransfers = 64;
constexpr size_t kMaxTransferBytes = size_t{4} << 20U;
constexpr unsigned kBlocksPerTransfer = 16;
constexpr unsigned kThreads = 256;

// In PTX, since a worker may be built where there is no nvcc. A row of the grid does one transfer:
// first the bytes after its last whole vector, and then the vectors.
static_assert(sizeof(Transfer) == 24 && kMaxTransfers * sizeof(Transfer) == 1536 &&
              kThreads == 256 && kBlocksPerTransfer * kThreads * Transfers::kAlignment == 65536);
constexpr const char* kTransferPtx = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry fusecheck_transfer(.param .align 8 .b8 list[1536]) {
  .reg .pred copies, done, in_tail;
  .reg .b32 row, block, thread, bytes, whole, at, v<4>;
  .reg .b64 entry, to, from, offset, source, target;
  mov.u32 row, %ctaid.y;
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 thread, block, 256, thread;
  mov.u64 entry, list;
  mad.wide.u32 entry, row, 24, entry;
  ld.param.u64 to, [entry];
  ld.param.u64 from, [entry + 8];
  ld.param.u32 bytes, [entry + 16];
  ld.param.u32 v0, [entry + 20];
  mov.b32 v1, v0;
  mov.b32 v2, v0;
  mov.b32 v3, v0;
  setp.ne.u64 copies, from, 0;
  and.b32 whole, bytes, -16;
  add.u32 at, whole, thread;
  setp.lt.u32 in_tail, at, bytes;
  @!in_tail bra vectors;
  cvt.u64.u32 offset, at;
  add.u64 source, from, offset;
  add.u64 target, to, offset;
  @copies ld.global.u8 v0, [source];
  st.global.u8 [target], v0;
vectors:
  mul.lo.u32 at, thread, 16;
next:
  setp.ge.u32 done, at, whole;
  @done ret;
  cvt.u64.u32 offset, at;
  add.u64 source, from, offset;
  add.u64 target, to, offset;
  @copies ld.global.v4.u32 {v0, v1, v2, v3}, [source];
  st.global.v4.u32 [target], {v0, v1, v2, v3};
  add.u32 at, at, 65536;
  bra next;
}
)";

bool overlap(const Transfer& a, const Transfer& b) {
  return a.to < b.to + b.bytes && b.to < a.to + a.bytes;
}

}  // namespace

bool Transfers::takes(const std::byte* to, const std::byte* from, size_t bytes) {
  return (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % kAlignment == 0 &&
         bytes <= kMaxTransferBytes;
}

void Transfers::add(const Transfer& transfer) {
  if (waiting_.size() == kMaxTransfers || std::ranges::any_of(waiting_, [&](const Transfer& other) {
        return overlap(other, transfer);
      }))
    launch();
  waiting_.push_back(transfer);
}

void Transfers::launch() {
  if (waiting_.empty()) return;
  if (kernel_ == nullptr) {
    CUmodule module = nullptr;
    DRIVER(cuModuleLoadData)(&module, kTransferPtx);
    DRIVER(cuModuleGetFunction)(&kernel_, module, std::string(kTransferKernel).c_str());
  }
  std::array<Transfer, kMaxTransfers> list;
  std::ranges::copy(waiting_, list.begin());
  void* parameter = list.data();
  static auto* const launch_kernel = DRIVER(cuLaunchKernel);
  const CUresult result = launch_kernel(kernel_, kBlocksPerTransfer, waiting_.size(), 1, kThreads,
                                        1, 1, 0, current_cuda_stream(), &parameter, nullptr);
  waiting_.clear();
  // A sticky error is the tested kernel's, and `synchronize` reports it.
  if (result != CUDA_SUCCESS && cudaDeviceSynchronize() == cudaSuccess)
    throw InputError("the CUDA driver refuses fusecheck's own kernel, with error " +
                     std::to_string(result));
}

}  // namespace fusecheck
