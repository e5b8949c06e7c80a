// Speeds a long launch up with two guesses: that it goes on only reading what its first blocks have
// only read, which then needs no shadow, and that its blocks can run in batches, on several cores,
// with checkers that know nothing of the other batches. If a guess is wrong, or a checker has
// something to report, memory is put back and one core runs the launch plainly. Findings therefore
// never depend on the guesses.
#pragma once

#include <list>
#include <set>

#include "harness/emulator/allowance.h"
#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {

class Machine;

class LongLaunches {
 public:
  using IsOpen = std::function<bool(const Suspect&)>;

  explicit LongLaunches(size_t cores) : cores_(cores) {}

  // As `run_grid`. The machine's sanitizer must have a snapshot, and have begun its run. It gets
  // the whole footprint, and all suspects that are still open.
  uint64_t run(Machine& machine, const Program& program, const Launch& launch,
               const Allowance& allowance, const IsOpen& is_open);
  // On one core and with no guess, in a run that has begun.
  static uint64_t run_plainly(Machine& machine, const Program& program, const Launch& launch,
                              const Allowance& allowance);

 private:
  class Attempt;

  size_t cores_;
  std::list<Sanitizer> helpers_;
  std::set<uint64_t> misjudged_;  // variants for which a guess was wrong
};

}  // namespace fusecheck::emulator
