#include "harness/emulator/thread_state.h"

#include <array>

namespace fusecheck::emulator {

int& current_ordinal() {
  thread_local int ordinal = 0;
  return ordinal;
}

void*& current_stream(int device) {
  thread_local std::array<void*, kMaxDevices> streams{};
  // An ordinal that does not exist is refused where it is set.
  return streams[(device < 0 ? current_ordinal() : device) % kMaxDevices];
}

int& last_error() {
  thread_local int error = 0;
  return error;
}

}  // namespace fusecheck::emulator
