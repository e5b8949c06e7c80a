// Wrong outputs and gradients.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/checks/checks.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

std::string describe_worst(const Array& array, const Mismatch& mismatch) {
  Shape index(array.shape.size());
  auto rest = static_cast<int64_t>(mismatch.worst);
  for (size_t axis = index.size(); axis-- > 0;) {
    index[axis] = rest % array.shape[axis];
    rest /= array.shape[axis];
  }
  const double got = array.values[mismatch.worst];
  int digits = 4;
  while (digits < 12 && fmt::format("{:.{}g}", got, digits - 1) ==
                            fmt::format("{:.{}g}", mismatch.expected, digits - 1)) {
    ++digits;
  }
  return fmt::format("{}{}[{}] = {:.{}g}   expected {:.{}g} ± {:.1g}     {} of {} elements wrong",
                     array.name, array.is_gradient ? ".grad" : "", fmt::join(index, ","), got,
                     digits, mismatch.expected, digits, mismatch.bound, mismatch.count,
                     array.values.size());
}

}  // namespace

Symptom value_symptom(const Results& results, const std::vector<Mismatch>& mismatches) {
  // A definite error comes before a loss of precision.
  const Mismatch& first = *std::ranges::min_element(mismatches, {}, &Mismatch::imprecise);
  const Array& array = results[first.array];
  Symptom symptom{.kind = array.is_gradient ? Kind::gradient : Kind::output,
                  .imprecise = first.imprecise,
                  .map = first.map};
  for (const Mismatch& mismatch : mismatches) {
    const Array& other = results[mismatch.array];
    if (other.is_gradient == array.is_gradient && mismatch.imprecise == first.imprecise &&
        !contains(symptom.subjects, other.name)) {
      symptom.subjects.push_back(other.name);
    }
  }
  const char* problem = first.imprecise ? " is less precise than the reference" : " is wrong";
  symptom.summary = (array.is_gradient ? "gradient of " : "") + array.name +
                    (array.missing ? " is missing" : problem) +
                    (array.repeated ? " on a second backward" : "");
  symptom.details = {{"worst", describe_worst(array, first)}};
  if (symptom.subjects.size() > 1) {
    symptom.details.push_back({"also", join(std::span(symptom.subjects).subspan(1))});
  }
  if (array.missing) {
    symptom.details.push_back(
        {"note",
         "if it has none on purpose, mark it const, or set the option backward or differentiable"});
  }
  return symptom;
}

}  // namespace fusecheck
