#include "fuzz/survey.h"

#include <algorithm>

#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

// Nothing if it is too large. `subject` gets the size that was really used.
std::optional<Outcome> survey_at(Runner& runner, Case& subject, size_t size, int64_t wanted) {
  subject.sizes = with_size_near(runner.space().signature, subject.sizes, size, wanted);
  resolve(runner.space(), subject);
  if (largest_argument(subject) > kMaxElements) return std::nullopt;
  return runner.run(subject, {.survey = true, .metered = true});
}

bool has_run(const std::optional<Outcome>& outcome) {
  return outcome && outcome->status == Status::probed;
}

struct Surveyed {
  Sizes sizes;
  std::vector<Shape> outputs;
};

std::string name_dimension(const Signature& signature, const std::vector<Surveyed>& samples,
                           size_t output, size_t axis) {
  for (const TensorParameter& tensor : signature.tensors) {
    for (const Expression& size : tensor.dimensions) {
      const auto agrees = [&](const Surveyed& sample) {
        return output < sample.outputs.size() && axis < sample.outputs[output].size() &&
               sample.outputs[output][axis] == size.evaluate(sample.sizes);
      };
      if (size.form != Expression::Form::number && std::ranges::all_of(samples, agrees))
        return size.text;
    }
  }
  return "";
}

}  // namespace

std::optional<Outcome> survey(Runner& runner, Space& space) {
  Case full = simplest_case(space);
  for (TensorCase& tensor : full.arguments) tensor.present = true;
  resolve(space, full);
  for (Case subject : {simplest_case(space), full}) {
    Outcome outcome = runner.run(subject, {.survey = true});
    if (outcome.status == Status::stopped) return outcome;
    space.outputs = std::max(space.outputs, outcome.output_shapes.size());
  }
  for (size_t size = 0; size < space.growth.size(); ++size) {
    Case small = full;
    Case large = full;
    std::optional<Outcome> before = survey_at(runner, small, size, 32);
    std::optional<Outcome> after = has_run(before) ? survey_at(runner, large, size, 128) : before;
    if (after && after->status == Status::stopped) {
      std::fill(space.growth.begin() + static_cast<int64_t>(size), space.growth.end(), 0);
      return after;
    }
    if (!has_run(after)) {
      space.growth[size] = 0;
    } else if (large.sizes[size] > small.sizes[size]) {
      const auto ratio = [](auto a, auto b) {
        return std::log(static_cast<double>(a + 1) / static_cast<double>(b + 1));
      };
      const double power =
          std::max({ratio(after->largest_intermediate, before->largest_intermediate),
                    ratio(after->effort.elements, before->effort.elements),
                    ratio(after->effort.products, before->effort.products)}) /
          ratio(large.sizes[size], small.sizes[size]);
      space.growth[size] = std::clamp(static_cast<int>(std::ceil(power - 0.25)), 1, 4);
    }
  }
  return std::nullopt;
}

OutputDimensions name_output_dimensions(Runner& runner, const Case& subject) {
  std::vector<Surveyed> samples;
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    Case changed = subject;
    if (const std::optional<Outcome> outcome =
            survey_at(runner, changed, size, subject.sizes[size] + 1);
        has_run(outcome)) {
      samples.push_back({changed.sizes, outcome->output_shapes});
    }
  }
  OutputDimensions names(subject.gradients.size());
  for (size_t output = 0; output < names.size() && !samples.empty(); ++output) {
    for (size_t axis = 0; axis < subject.gradients[output].shape.size(); ++axis) {
      names[output].push_back(name_dimension(runner.space().signature, samples, output, axis));
    }
  }
  return names;
}

}  // namespace fusecheck
