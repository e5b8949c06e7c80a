#include "fuzz/survey.h"

#include <algorithm>

#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

// With more in its smallest case, a task would spend the run's time on being measured.
constexpr double kNetworkProducts = 1e8;

// Nothing if it is too large. `subject` gets the size that was really used.
std::optional<Survey> survey_at(Runner& runner, Case& subject, size_t size, int64_t wanted) {
  subject.sizes = with_size_near(runner.space().signature, subject.sizes, size, wanted);
  resolve(runner.space(), subject);
  if (largest_argument(subject) > kMaxElements) return std::nullopt;
  return runner.survey(subject, Measures::effort);
}

bool has_run(const std::optional<Survey>& found) {
  return found && found->status == Status::probed;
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

std::optional<Survey> survey_space(Runner& runner, Space& space) {
  Case full = simplest_case(space);
  for (TensorCase& tensor : full.arguments) tensor.present = tensor.requires_grad = true;
  if (space.signature.has_leading()) full.sizes.push_back(1);
  resolve(space, full);
  bool is_network = false;
  for (const Case& subject : {simplest_case(space), full}) {
    Survey found = runner.survey(subject, space.info.answer ? Measures::effort : Measures::none);
    if (found.status == Status::stopped) return found;
    is_network = found.effort.products > kNetworkProducts;
    if (found.output_shapes.size() < space.outputs.size()) continue;
    space.outputs.clear();
    for (const TensorCase& gradient : found.gradients)
      space.outputs.push_back({std::ssize(gradient.shape), !gradient.idle});
    if (is_network) break;
  }
  if (is_network) {
    std::ranges::fill(space.growth, 0);
    return std::nullopt;
  }
  for (size_t size = 0; size < space.growth.size(); ++size) {
    Case small = full;
    Case large = full;
    std::optional<Survey> before = survey_at(runner, small, size, 32);
    std::optional<Survey> after = has_run(before) ? survey_at(runner, large, size, 128) : before;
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
          std::max({ratio(after->effort.largest_tensor, before->effort.largest_tensor),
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
    if (const std::optional<Survey> found =
            survey_at(runner, changed, size, subject.sizes[size] + 1);
        has_run(found)) {
      samples.push_back({changed.sizes, found->output_shapes});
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
