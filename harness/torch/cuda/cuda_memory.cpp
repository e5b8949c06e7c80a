#include "harness/torch/cuda/cuda_memory.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <utility>

#include "harness/torch/cuda/transfers.h"

namespace fusecheck {
namespace {

constexpr size_t kPinnedBytes = size_t{2} << 20U;
constexpr CUmemLocation kGpu{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr CUmemAllocationProp kMemory{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = kGpu};

// Host memory that the GPU can reach, handed out piece by piece.
class Pinned {
 public:
  // Returns null when there is no room.
  std::byte* take(size_t bytes) {
    if (bytes > kPinnedBytes - used_ ||
        (start_ == nullptr && cudaMallocHost(&start_, kPinnedBytes) != cudaSuccess))
      return nullptr;
    constexpr size_t unit = Transfers::kAlignment;
    return static_cast<std::byte*>(start_) +
           std::exchange(used_, used_ + (bytes + unit - 1) / unit * unit);
  }
  void clear() { used_ = 0; }

 private:
  void* start_ = nullptr;
  size_t used_ = 0;
};

// Copies and fills ignore their errors: only a sticky one can fail them, and `synchronize` reports
// it.
class CudaMemory : public Memory {
 public:
  bool checks_bounds() const override { return false; }
  bool is_sanitized() const override { return sanitized_; }
  std::byte* allocate_exactly(size_t bytes) override {
    void* start = nullptr;
    return cudaMalloc(&start, bytes) == cudaSuccess ? static_cast<std::byte*>(start) : nullptr;
  }
  void free_exactly(std::byte* start) override { cudaFree(start); }

  size_t granule() const override {
    static const size_t bytes = [] {
      size_t granule = 0;
      cudaFree(nullptr);  // makes the context current
      if (DRIVER(cuMemGetAllocationGranularity)(&granule, &kMemory,
                                                CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
        throw InputError("this GPU has no virtual memory management; use --device emulator");
      }
      return granule;
    }();
    return bytes;
  }

  std::byte* reserve(size_t bytes, std::span<const ByteRange> mapped) override {
    CUdeviceptr base = 0;
    if (DRIVER(cuMemAddressReserve)(&base, bytes, 0, 0, 0) != CUDA_SUCCESS) return nullptr;
    auto* start = reinterpret_cast<std::byte*>(base);  // NOLINT(performance-no-int-to-ptr)
    for (size_t i = 0; i < mapped.size(); ++i) {
      if (map(base + mapped[i].begin, mapped[i].end - mapped[i].begin)) continue;
      release(start, bytes, mapped.first(i));
      return nullptr;
    }
    return start;
  }

  void release(std::byte* start, size_t bytes, std::span<const ByteRange> mapped) override {
    const auto base = reinterpret_cast<CUdeviceptr>(start);
    transfers_.launch();
    cudaDeviceSynchronize();
    for (const ByteRange& range : mapped)
      DRIVER(cuMemUnmap)(base + range.begin, range.end - range.begin);
    DRIVER(cuMemAddressFree)(base, bytes);
  }

  void fill(std::byte* to, uint8_t value, size_t bytes) override {
    if (gathers_ && Transfers::takes(to, nullptr, bytes))
      return transfers_.add({to, nullptr, static_cast<uint32_t>(bytes), value * 0x01010101U});
    transfers_.launch();
    cudaMemsetAsync(to, value, bytes, current_cuda_stream());
  }

  void write(std::byte* to, std::span<const std::byte> from) override {
    if (gathers_ && Transfers::takes(to, nullptr, from.size())) {
      if (std::byte* staged = outgoing_.take(from.size())) {
        std::ranges::copy(from, staged);
        return transfers_.add({to, staged, static_cast<uint32_t>(from.size())});
      }
    }
    transfers_.launch();
    cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, current_cuda_stream());
  }

  // A copy to pageable memory returns only when it is done.
  void read(std::span<std::byte> to, const std::byte* from) override {
    if (to.empty()) return;
    transfers_.launch();
    cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, current_cuda_stream());
  }

  // Copies to pinned memory do not wait, so all of them cost one round trip.
  std::vector<std::span<const std::byte>> queue_reads(
      std::span<const std::span<const std::byte>> ranges) override {
    incoming_.clear();
    std::vector<std::span<const std::byte>> places;
    for (const std::span<const std::byte> range : ranges) {
      std::byte* place = incoming_.take(range.size());
      if (place == nullptr) break;
      if (batches_ && Transfers::takes(place, range.data(), range.size())) {
        transfers_.add({place, range.data(), static_cast<uint32_t>(range.size())});
      } else {
        read({place, range.size()}, range.data());
      }
      places.emplace_back(place, range.size());
    }
    transfers_.launch();
    return places;
  }
  void await_reads() override { cudaStreamSynchronize(current_cuda_stream()); }

  void set_batching(bool batches) override {
    transfers_.launch();  // of a run that found no room for its arguments
    outgoing_.clear();
    batches_ = gathers_ = batches && !sanitized_;
  }
  void send_batch() override {
    gathers_ = false;
    transfers_.launch();
  }

 private:
  static bool map(CUdeviceptr start, size_t bytes) {
    CUmemGenericAllocationHandle memory = 0;
    if (DRIVER(cuMemCreate)(&memory, bytes, &kMemory, 0) != CUDA_SUCCESS) return false;
    const CUmemAccessDesc access{kGpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const bool mapped = DRIVER(cuMemMap)(start, bytes, 0, memory, 0) == CUDA_SUCCESS &&
                        DRIVER(cuMemSetAccess)(start, bytes, &access, 1) == CUDA_SUCCESS;
    DRIVER(cuMemRelease)(memory);  // the mapping keeps it
    return mapped;
  }

  bool sanitized_ = std::getenv("FUSECHECK_SANITIZED") != nullptr;
  bool batches_ = false;
  bool gathers_ = false;  // fills and writes
  Transfers transfers_;
  Pinned outgoing_;
  Pinned incoming_;
};

}  // namespace

std::unique_ptr<Memory> make_cuda_memory() { return std::make_unique<CudaMemory>(); }

}  // namespace fusecheck
