// What stops an emulated launch.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "harness/common/kind.h"

namespace fusecheck::emulator {

enum class FaultKind : uint8_t {
  bounds,
  misaligned,
  launch,       // CUDA would refuse it
  trap,         // a trap instruction or a failed assert
  hang,         // the instruction budget ran out
  sync,         // every thread waits for another, or a barrier or a warp mask is misused
  race,         // one that needs no experiment
  unsupported,  // the emulator's own limit, or code that it cannot read
  too_long,     // an audited launch has used up its budget
};

// Nothing for those that are not the kernel's fault.
constexpr std::optional<Kind> kind_of(FaultKind fault) {
  switch (fault) {
    case FaultKind::bounds: return Kind::bounds;
    case FaultKind::misaligned: return Kind::misaligned;
    case FaultKind::launch: return Kind::launch;
    case FaultKind::trap: return Kind::crash;
    case FaultKind::hang: return Kind::hang;
    case FaultKind::sync: return Kind::sync;
    case FaultKind::race: return Kind::race;
    case FaultKind::unsupported:
    case FaultKind::too_long: break;
  }
  return std::nullopt;
}

struct Fault : std::runtime_error {
  Fault(FaultKind fault_kind, const std::string& message)
      : std::runtime_error(message), kind(fault_kind) {}

  void extend(const std::string& more) { reword(what() + more); }
  void reword(const std::string& message) {
    static_cast<std::runtime_error&>(*this) = std::runtime_error(message);
  }

  FaultKind kind;
  std::string source;        // "file:line", followed by the places it was inlined into
  std::string other_source;  // of what it races with, or waits for
  std::string kernel;
  std::optional<bool> writes;  // of an access out of bounds
  uint64_t address = 0;        // of the same
  bool far = false;            // out of bounds by as much as an offset that has wrapped round
  bool crowded = false;        // more multiprocessors might have had room for its blocks
};

[[noreturn]] inline void unsupported(const std::string& what) {
  throw Fault(FaultKind::unsupported, what);
}

}  // namespace fusecheck::emulator
