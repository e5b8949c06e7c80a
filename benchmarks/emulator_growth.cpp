// The emulator's speed and memory on one case of each kernel, and with one size 10 and 100 times
// as large.
#include <fmt/format.h>

#include "benchmarks/builtins.h"
#include "fuzz/runner.h"

namespace fusecheck {
namespace {

struct Workload {
  const char* target;
  const char* grown;
  std::map<std::string, int64_t> sizes;
};

const std::array<Workload, 3> kWorkloads{{
    {"rms_norm", "leading dimension 0", {{"leading dimension 0", 16}, {"D", 257}}},
    {"rope", "S", {{"S", 16}, {"Hk", 2}, {"G", 2}, {"R", 33}}},
    {"attention", "Sq", {{"Sq", 16}, {"Sk", 48}, {"D", 33}}},
}};

void measure(const Workload& workload, int64_t factor) {
  Worker worker = builtin_worker("emulator");
  const Space space(*std::ranges::find(worker.targets(), workload.target, &TargetInfo::name));
  Runner runner(worker, space, false);
  Case subject = simplest_case(space);
  if (space.signature.has_leading()) subject.sizes.push_back(1);
  resolve(space, subject);
  const int64_t idle = runner.run(subject).peak_memory;
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    const std::string name = size_name(subject, size);
    if (workload.sizes.contains(name))
      subject.sizes[size] = workload.sizes.at(name) * (name == workload.grown ? factor : 1);
  }
  resolve(space, subject);
  Outcome best = runner.run(subject);
  for (int again = 0; again < 5; ++again) {
    const Outcome outcome = runner.run(subject);
    if (outcome.emulated.seconds < best.emulated.seconds) best.emulated = outcome.emulated;
  }
  const auto [instructions, seconds] = best.emulated;
  fmt::print("| `{}` | {} | {} | {:.2f} | {:.1f} | {:.1f} |\n", workload.target, factor,
             instructions, seconds * 1e3, static_cast<double>(instructions) / seconds / 1e6,
             static_cast<double>(best.peak_memory - idle) / 1e6);
}

}  // namespace
}  // namespace fusecheck

int main() {
  std::puts(
      "| Target | Size | Warp instructions | ms | Million a second | MB more than idle "
      "|\n|---|---|---|---|---|---|");
  try {
    for (const auto& workload : fusecheck::kWorkloads) {
      for (const int64_t factor : {1, 10, 100}) fusecheck::measure(workload, factor);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
  return 0;
}
