#include "fuzz/compile_ahead.h"

namespace fusecheck {

CompileAhead::CompileAhead(std::span<Worker> workers, const Space& space) : space_(space) {
  for (Worker& worker : workers) threads_.emplace_back([this, &worker] { work(worker); });
}

CompileAhead::~CompileAhead() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_all();
}

void CompileAhead::begin_round(std::vector<Case> round, size_t first, std::vector<Case> after) {
  const std::scoped_lock lock(mutex_);
  round_ = std::move(round);
  after_ = std::move(after);
  begun_ = first;
  changed_.notify_all();
}

void CompileAhead::reach(size_t begun) {
  const std::scoped_lock lock(mutex_);
  begun_ = std::max(begun_, begun);
}

std::optional<Case> CompileAhead::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stopped_ || round_.size() > begun_ || !after_.empty(); });
  if (stopped_) return std::nullopt;
  std::vector<Case>& cases = round_.size() > begun_ ? round_ : after_;
  Case subject = std::move(cases.back());
  cases.pop_back();
  return subject;
}

void CompileAhead::work(Worker& worker) {
  constexpr double most_seconds = 10;
  try {
    while (!stopped_ && !worker.has_loaded()) {
    }
    while (const std::optional<Case> subject = take()) {
      worker.run(space_.info.name, RehearseTask{*subject},
                 {.deadline = Deadline(most_seconds, &stopped_), .memory = true});
    }
  } catch (const std::exception&) {
    return;  // the search meets the same error, and reports it
  }
}

}  // namespace fusecheck
