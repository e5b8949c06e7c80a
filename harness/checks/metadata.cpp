// The count, shapes, dtypes and aliases of the outputs.
#include "harness/checks/checks.h"

namespace fusecheck {
namespace {

using Flaw = BadOutput::Flaw;

Symptom bad_output(size_t output, BadOutput evidence) {
  return {
      .kind = Kind::metadata, .tensors = {output_name(output)}, .evidence = std::move(evidence)};
}

}  // namespace

std::optional<Symptom> check_metadata(const std::vector<OutputInfo>& got,
                                      const std::vector<OutputInfo>& expected) {
  if (got.size() != expected.size())
    return Symptom{.kind = Kind::metadata, .evidence = BadOutput{Flaw::count, got, expected}};
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i].defined != expected[i].defined || got[i].dtype != expected[i].dtype ||
        got[i].shape != expected[i].shape)
      return bad_output(i, {Flaw::form, {got[i]}, {expected[i]}});
    // A zero-dimensional CPU tensor mixes with CUDA tensors, so it does no harm.
    if (!got[i].on_gpu && !got[i].shape.empty()) return bad_output(i, {Flaw::on_host});
  }
  return std::nullopt;
}

std::optional<Symptom> check_aliases(const std::vector<OutputInfo>& got,
                                     const std::vector<OutputInfo>& expected,
                                     const std::vector<std::string>& mutated) {
  const auto is_mutated = [&](const std::string& name) { return contains(mutated, name); };
  for (size_t i = 0; i < got.size(); ++i) {
    if (!got[i].aliases.empty()) {
      if (!expected[i].aliases.empty() || std::ranges::any_of(got[i].aliases, is_mutated)) continue;
      return bad_output(i, {.flaw = Flaw::alias, .alias = got[i].aliases[0]});
    }
    for (size_t j = 0; j < i && got[i].address != 0; ++j) {
      if (got[i].address == got[j].address && expected[i].address != expected[j].address)
        return bad_output(i, {.flaw = Flaw::alias, .alias = output_name(j)});
    }
  }
  return std::nullopt;
}

}  // namespace fusecheck
