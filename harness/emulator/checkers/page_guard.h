// Notices host code that touches chosen pages, by taking its access away. The first touch of a run
// of pages gives the access back, so that the code goes on. A process has one set of guards.
#pragma once

#include <span>

#include "harness/emulator/checkers/footprint.h"

namespace fusecheck::emulator {

constexpr uint64_t kHostPageBytes = 4096;
constexpr size_t kMaxPageGuards = 16;

struct GuardedPages {
  Run pages;
  bool readable = false;
};

struct PageTouch {
  uint64_t address = 0;
  bool writes = false;
};

// No guard may be set yet. A system call that a guard is in the way of fails. Where two runs
// overlap, the later one counts.
void guard_pages(std::span<const GuardedPages> runs);
// Gives the first touch of each run that has had one.
std::vector<PageTouch> lift_page_guards();

}  // namespace fusecheck::emulator
