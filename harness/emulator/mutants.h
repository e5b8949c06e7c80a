// Runs kernels with one fault planted, and tells where faults can go.
#pragma once

#include <map>
#include <optional>

#include "harness/emulator/program.h"
#include "harness/emulator/ptx/faults.h"
#include "harness/findings/trace.h"

namespace fusecheck::emulator {

class Coverage;

class Mutants {
 public:
  // Null unless the chosen fault is one of this program's.
  const Program* mutant_of(const Program& program);
  void begin_launch(const Program& program, Coverage& coverage);
  void note_launch(const Program& program, const Coverage& coverage);
  // Adds all since the last call.
  void take(Trace& trace);

  std::optional<uint64_t> chosen;  // zero plants none, and lists the sites

 private:
  const std::vector<ptx::FaultSite>& sites_of(const Program& program);

  std::map<uint64_t, std::vector<ptx::FaultSite>> sites_;  // by variant
  std::map<uint64_t, MutantSite> listed_;
  uint64_t built_ = 0;
  Program mutant_;
  Planted planted_;
};

}  // namespace fusecheck::emulator
