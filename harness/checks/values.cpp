// Wrong outputs and gradients.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/checks/checks.h"
#include "harness/common/names.h"
#include "harness/common/numerals.h"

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
  std::string text = fmt::format("{}{}[{}] = {:.{}g}   expected {:.{}g}", array.name,
                                 array.is_gradient ? ".grad" : "", fmt::join(index, ","), got,
                                 digits, mismatch.expected, digits);
  if (mismatch.count == 0) return text;
  return text + fmt::format(" ± {:.1g}     {} of {} elements wrong", mismatch.bound, mismatch.count,
                            array.values.size());
}

std::string describe_deviation(const Deviation& deviation) {
  const std::string size = percent(std::fabs(deviation.size));
  const std::string limit = ", where rounding explains " + percent(deviation.limit);
  const char* way = deviation.size > 0 ? "large" : "small";
  switch (deviation.measure) {
    case Deviation::Measure::slope: return fmt::format("values are {} too {}{}", size, way, limit);
    case Deviation::Measure::band:
      return fmt::format("values from {:.3g} to {:.3g} are {} too {}{}", deviation.low,
                         deviation.high, size, way, limit);
    case Deviation::Measure::norm: return "the error is " + size + " of the values" + limit;
    case Deviation::Measure::edge: break;
  }
  return fmt::format("the worst error is {:.1f} times its bound", deviation.size);
}

// An error as large as the value is no matter of precision, whatever explains it.
const char* describe_problem(const Array& array, const Mismatch& mismatch) {
  if (array.missing) return " is missing";
  if (!mismatch.imprecise) return " is wrong";
  const double error = std::fabs(array.values[mismatch.worst] - mismatch.expected);
  return error <= std::fabs(mismatch.expected) / 4 ? " is less precise than the reference"
                                                   : " is lost to rounding in the half type";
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
  symptom.summary = (array.is_gradient ? "gradient of " : "") + array.name +
                    describe_problem(array, first) +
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

Symptom steady_symptom(const Results& results, const std::vector<Deviation>& deviations,
                       const Mismatch& worst, int draws) {
  std::vector<Mismatch> mismatches{worst};
  for (const Deviation& other : std::span(deviations).subspan(1))
    mismatches.push_back({.array = other.array});
  Symptom symptom = value_symptom(results, mismatches);
  symptom.steady = true;
  symptom.details.push_back({"steady", fmt::format("{}, and so on {} other sets of values",
                                                   describe_deviation(deviations[0]), draws)});
  return symptom;
}

}  // namespace fusecheck
