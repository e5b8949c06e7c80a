// The count, shapes, dtypes and aliases of the outputs.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/checks/checks.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

std::string describe(const OutputInfo& output) {
  return output.defined ? fmt::format("{} [{}]", output.dtype, fmt::join(output.shape, ", "))
                        : "None";
}

Symptom wrong(const std::string& subject, const std::string& problem) {
  return {Kind::metadata, subject + " " + problem, {subject}};
}

}  // namespace

std::optional<Symptom> check_metadata(const std::vector<OutputInfo>& got,
                                      const std::vector<OutputInfo>& expected) {
  if (got.size() != expected.size()) {
    return wrong("the number of outputs",
                 fmt::format("is {}, and should be {}", got.size(), expected.size()));
  }
  for (size_t i = 0; i < got.size(); ++i) {
    const std::string name = fmt::format("output {}", i);
    if (got[i].defined != expected[i].defined || got[i].dtype != expected[i].dtype ||
        got[i].shape != expected[i].shape) {
      return wrong(name, "is " + describe(got[i]) + ", and should be " + describe(expected[i]));
    }
    // A zero-dimensional CPU tensor mixes with CUDA tensors, so it does no harm.
    if (!got[i].on_gpu && !got[i].shape.empty()) return wrong(name, "is not on the GPU");
  }
  return std::nullopt;
}

std::optional<Symptom> check_aliases(const std::vector<OutputInfo>& got,
                                     const std::vector<OutputInfo>& expected,
                                     const std::vector<std::string>& mutated) {
  for (size_t i = 0; i < got.size(); ++i) {
    const auto is_mutated = [&](const std::string& name) { return contains(mutated, name); };
    if (got[i].aliases.empty() || !expected[i].aliases.empty() ||
        std::ranges::any_of(got[i].aliases, is_mutated)) {
      continue;
    }
    return wrong(fmt::format("output {}", i), "is an undeclared alias of " + got[i].aliases[0]);
  }
  return std::nullopt;
}

}  // namespace fusecheck
