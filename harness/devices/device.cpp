#include "harness/devices/device.h"

#include <stdexcept>

namespace fusecheck {
namespace {

Device* current = nullptr;

}  // namespace

void set_current_device(Device& device) { current = &device; }

Device& current_device() {
  if (current == nullptr) throw std::logic_error("fusecheck's device is there only in its workers");
  return *current;
}

}  // namespace fusecheck
