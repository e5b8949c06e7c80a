// Runs the same generated cases of every built-in on the GPU and on the emulator:
// compare_devices CASES JOBS FOLDER. Each case that only one device fails is saved in FOLDER.
#include <fmt/format.h>

#include <future>

#include "benchmarks/builtins.h"
#include "fuzz/property_driver.h"
#include "fuzz/survey.h"
#include "harness/cases/corpus.h"
#include "harness/common/names.h"
#include "harness/findings/record.h"

namespace fusecheck {
namespace {

constexpr uint64_t kSeed = 1;
constexpr uint64_t kFirstCase = 100;  // those before it are all small

// "pass", "fail" or "unjudged", and for a failure its first kind.
std::pair<std::string, std::optional<Kind>> result_of(Runner& runner, Case& subject) {
  const Outcome outcome = runner.run(subject);
  if (!outcome.symptoms.empty()) return {"fail", outcome.symptoms[0].kind};
  return {outcome.status == Status::judged || outcome.status == Status::probed ? "pass" : "unjudged", {}};
}

Tally compare(int64_t cases, int64_t job, int64_t jobs, const std::string& folder) {
  Worker gpu = builtin_worker("cuda");
  Worker emulator = builtin_worker("emulator");
  const std::vector<TargetInfo> targets = emulator.targets();
  Tally tally;
  for (const TargetInfo& info : targets) {
    Space space(info);
    Runner on_gpu(gpu, space, false);
    Runner emulated(emulator, space, false);
    survey(emulated, space);
    for (int64_t number = job; number * std::ssize(targets) < cases; number += jobs) {
      Case subject = property_case(space, kSeed, kFirstCase + number);
      const auto [ours, our_kind] = result_of(emulated, subject);
      const auto [theirs, their_kind] = result_of(on_gpu, subject);
      std::string row = fmt::format("| {} | {} | ", ours, theirs);
      if (our_kind.has_value() != their_kind.has_value()) {
        const Kind kind = our_kind ? *our_kind : *their_kind;
        row += info.name + ", " + name_of(kind);
        save_case_file(folder + (our_kind ? "/emulator" : "/cuda"), {info.name, "", info.signature, kind, "", subject});
      }
      ++tally[row];
    }
  }
  return tally;
}

int run(int64_t cases, int64_t jobs, const std::string& folder) {
  std::vector<std::future<Tally>> parts(jobs);
  for (int64_t job = 0; job < jobs; ++job) parts[job] = std::async(std::launch::async, compare, cases, job, jobs, folder);
  Tally all;
  for (std::future<Tally>& part : parts) {
    for (const auto& [row, number] : part.get()) all[row] += number;
  }
  fmt::print("| Emulator | GPU | Where they differ | Cases |\n|---|---|---|---|\n");
  for (const auto& [row, number] : all) fmt::print("{} | {} |\n", row, number);
  return std::ranges::any_of(all, [](const auto& entry) { return entry.first.starts_with("| pass | fail"); }) ? 1 : 0;
}

}  // namespace
}  // namespace fusecheck

int main(int argc, char** argv) {
  try {
    if (argc == 4) return fusecheck::run(std::stoll(argv[1]), std::stoll(argv[2]), argv[3]);
    std::fputs("usage: compare_devices CASES JOBS FOLDER\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 2;
}
