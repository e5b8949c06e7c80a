// Does many small copies and fills in one launch. Each call of the driver costs more than the
// bytes of a small case do.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace fusecheck {

constexpr std::string_view kTransferKernel = "fusecheck_transfer";

// The kernel reads this layout.
struct Transfer {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;  // null for a fill
  uint32_t bytes = 0;
  uint32_t pattern = 0;  // of a fill: four times its byte
};

class Transfers {
 public:
  static constexpr size_t kAlignment = 16;

  // Whether the kernel can do it: its addresses must be aligned, and it must not be large.
  static bool takes(const std::byte* to, const std::byte* from, size_t bytes);
  // It takes effect after those before it. Host memory must be pinned.
  void add(const Transfer& transfer);
  // Queues what has been added on the current stream.
  void launch();

 private:
  CUfunction kernel_ = nullptr;
  std::vector<Transfer> waiting_;
};

}  // namespace fusecheck
