// Fills Triton's cache on spare cores, by calling the kernel on cases that are still to come.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "fuzz/runner.h"

namespace fusecheck {

// Nothing waits for it, and nothing that it sees counts, so it changes no result.
class CompileAhead {
 public:
  CompileAhead(std::span<Worker> workers, const Space& space);
  ~CompileAhead();
  CompileAhead(const CompileAhead&) = delete;
  CompileAhead& operator=(const CompileAhead&) = delete;

  // Replaces what is left to do. It works from the end of the round, towards the search.
  // The cases before `first` need no compile.
  void begin_round(std::vector<Case> round, size_t first, std::vector<Case> after);
  // The search has begun this many of the round's cases.
  void reach(size_t begun);

 private:
  std::optional<Case> take();
  void work(Worker& worker);

  const Space& space_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Case> round_;
  std::vector<Case> after_;
  size_t begun_ = 0;
  std::atomic<bool> stopped_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace fusecheck
