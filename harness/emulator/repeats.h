// Benchmarks launch a kernel thousands of times on the same bytes. Once such a launch has been
// clean a few times and has changed nothing, it need not run again while those bytes stay the same.
#pragma once

#include <map>
#include <optional>

#include "harness/emulator/address_map.h"
#include "harness/emulator/launch.h"

namespace fusecheck::emulator {

// A hash of the kernel, the grid and the arguments. Nothing if it is tied to other launches.
std::optional<uint64_t> key_of_launch(const Program& program, const Launch& launch);

class Repeats {
 public:
  // Before each launch. Gives its footprint if it need not run. Its arguments point to `reachable`.
  const Footprint* begin(const Program& program, const Launch& launch, const AddressMap& memory,
                         const std::vector<uint64_t>& reachable);
  // After one in which the checkers have found nothing.
  void note_clean(const Program& program, const AddressMap& memory, const Footprint& footprint,
                  uint64_t executed);

 private:
  struct Known {
    uint64_t clean = 0;
    uint64_t executed = 0;  // warp instructions
    Footprint footprint;
    std::optional<uint64_t> settled;  // the digest of bytes that it has left as they were
  };

  std::optional<uint64_t> digest(const Program& program, const AddressMap& memory) const;

  std::map<uint64_t, Known> known_;  // by key
  // Of the launch that has begun.
  Known* present_ = nullptr;
  std::vector<uint64_t> reachable_;
  std::optional<uint64_t> before_;
};

}  // namespace fusecheck::emulator
