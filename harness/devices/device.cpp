#include "harness/devices/device.h"

#include <stdexcept>

namespace fusecheck {
namespace {

Device* current = nullptr;

}  // namespace

std::span<const std::byte> Device::read_all(std::span<const std::span<const std::byte>> ranges) {
  gathered_.clear();
  for (const std::span<const std::byte> range : ranges) {
    gathered_.resize(gathered_.size() + range.size());
    read(std::span(gathered_).last(range.size()), range.data());
  }
  return gathered_;
}

void set_current_device(Device& device) { current = &device; }

Device& current_device() {
  if (current == nullptr) throw std::logic_error("fusecheck's device is there only in its workers");
  return *current;
}

}  // namespace fusecheck
