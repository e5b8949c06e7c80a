// The faults that `fusecheck mutate` plants, as changes to a kernel's statements.
#pragma once

#include <string>

#include "harness/emulator/ptx/syntax.h"
#include "harness/findings/trace.h"

namespace fusecheck::emulator::ptx {

struct FaultSite {
  Plant plant = Plant::bound;
  uint32_t statement = 0;
  uint32_t other = 0;  // the constant's operand, or the statement that loads the other stride
};

std::vector<FaultSite> find_fault_sites(const Body& body);

// Returns the instruction that it has changed, in words.
std::string plant_fault(Body& body, const FaultSite& site);

}  // namespace fusecheck::emulator::ptx
