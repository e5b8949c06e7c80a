#include "harness/emulator/checkers/host_memory.h"

namespace fusecheck::emulator {
namespace {

// Each is compared before all later work.
constexpr size_t kMaxUses = 16;
constexpr uint64_t kMaxUseBytes = 16384;

}  // namespace

void HostMemory::add(const Work& work, const Extent& extent, const Range& range,
                     const Suspects& suspects) {
  const bool hidden = extent.writes && suspects("it reads " + range.name + " while " + work.what +
                                                " writes it, with no wait for that stream");
  for (const Run& run : extent.runs) {
    if (uses_.size() == kMaxUses) return;
    uses_.push_back({work, range.begin, std::bit_cast<std::byte*>(run.begin),
                     std::vector<std::byte>(std::min(run.end - run.begin, kMaxUseBytes)),
                     range.name, extent.writes, hidden});
  }
}

void HostMemory::retire(const std::function<bool(const Work&)>& is_done) {
  std::erase_if(uses_, [&](const Use& use) { return is_done(use.work); });
}

void HostMemory::forget(uint64_t allocation) {
  std::erase_if(uses_, [&](const Use& use) {
    if (use.allocation == allocation && use.hidden) std::ranges::copy(use.bytes, use.start);
    return use.allocation == allocation;
  });
}

std::optional<std::string> HostMemory::enter_device() {
  for (const Use& use : uses_) {
    if (use.hidden) std::ranges::copy(use.bytes, use.start);
  }
  for (const Use& use : uses_) {
    if (std::equal(use.bytes.begin(), use.bytes.end(), use.start)) continue;
    return "the host writes " + use.name + " while " + use.work.what +
           (use.writes ? " writes" : " reads") + " it, with no wait for that stream";
  }
  return std::nullopt;
}

void HostMemory::leave_device() {
  for (Use& use : uses_) std::copy_n(use.start, use.bytes.size(), use.bytes.begin());
  for (const Use& use : uses_) {
    if (use.hidden) std::fill_n(use.start, use.bytes.size(), std::byte{0});
  }
}

}  // namespace fusecheck::emulator
