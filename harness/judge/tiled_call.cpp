#include "harness/judge/tiled_call.h"

#include <ATen/ATen.h>

#include "harness/cases/tiling.h"

namespace fusecheck {
namespace {

constexpr int64_t kMaxTiledSize = int64_t{1} << 25U;
constexpr int64_t kMaxTiledRows = int64_t{1} << 29U;  // a grid has room for a block for each

at::Tensor repeated(const at::Tensor& tensor, int64_t axis, int64_t tiles) {
  Shape shape = tensor.sizes().vec();
  shape.insert(shape.begin() + axis, tiles);
  return tensor.unsqueeze(axis).expand(shape).contiguous().flatten(axis, axis + 1);
}

at::Tensor into_last_tile(const at::Tensor& indices, const Domain& domain, int64_t tiles) {
  const at::Tensor moved = indices + (tiles - 1) * static_cast<int64_t>(domain.high);
  return domain.sentinel ? at::where(indices == *domain.sentinel, indices, moved) : moved;
}

at::Tensor last_tile(at::Tensor tensor, const Shape& shape, int64_t tiles) {
  if (!tensor.defined() || tensor.dim() != std::ssize(shape)) return tensor;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) == tiles * shape[axis])
      tensor = tensor.narrow(axis, (tiles - 1) * shape[axis], shape[axis]);
  }
  return tensor;
}

// Whether only the counts of elements are out of the ordinary, and no size or count of rows is.
bool stays_ordinary(const Signature& signature, const Case& subject, int64_t tiles) {
  const size_t size = *subject.circumstances.tiled;
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorCase& tensor = subject.arguments[i];
    const Shape& shape = tensor.shape;
    const std::optional<size_t> axis = axis_of_size(signature.tensors[i], subject, size);
    if (axis && *axis + 1 < shape.size() &&
        tiles * element_count(shape) > kMaxTiledRows * shape.back())
      return false;
    if (indexes_size(signature.tensors[i], subject, size) &&
        2 * static_cast<double>(tiles) * tensor.domain.high > limits_of(tensor.dtype).largest)
      return false;
  }
  return tiles * subject.sizes[size] <= kMaxTiledSize;
}

bool ignores_first_tile(const Trial& trial, Inputs inputs, const Reference& reference,
                        const Tensors& first) {
  Target twice = trial.target;
  twice.reference = tiled(trial.target.reference, trial.space.signature, inputs.subject,
                          reference.outputs(), 2, first);
  std::optional<Reference> other;
  attempt_reference({twice, trial.space, trial.progress}, inputs, other);
  const auto equal = [](const Array& a, const Array& b) {
    return std::ranges::equal(a.values, b.values, [](double x, double y) {
      return std::fabs(x - y) <= 1e-9 * std::fabs(y);
    });
  };
  return other && std::ranges::equal(other->truth(), reference.truth(), equal);
}

// With normal values of this scale and shift, and random indices.
Inputs other_inputs(Case subject, uint64_t draw, int64_t scale) {
  for_each_tensor(subject, [&](TensorCase& tensor, bool, size_t) {
    tensor.values = {.seed = tensor.values.seed + draw, .scale = scale, .shift = scale};
  });
  return Inputs(std::move(subject));
}

}  // namespace

Callable tiled(const Callable& function, const Signature& signature, const Case& subject,
               const std::vector<OutputInfo>& expected, int64_t tiles, const Tensors& first) {
  const auto call = [&, function, tiles, first](const CallValues& given) {
    const size_t size = *subject.circumstances.tiled;
    std::vector<std::pair<at::Tensor, at::Tensor>> written;
    const auto lengthen = [&](size_t index, const at::Tensor& tensor) {
      const TensorParameter& parameter = signature.tensors[index];
      if (indexes_size(parameter, subject, size))
        return into_last_tile(tensor, subject.arguments[index].domain, tiles);
      const std::optional<size_t> axis = axis_of_size(parameter, subject, size);
      if (!axis) return tensor;
      at::Tensor whole =
          first.empty() ? repeated(tensor, *axis, tiles) : at::cat({first[index], tensor}, *axis);
      if (parameter.role == Role::inout || parameter.role == Role::out)
        written.emplace_back(tensor, whole);
      return whole;
    };
    Tensors outputs = invoke(function, with_tensors(signature, given, lengthen));
    for (const auto& [tensor, whole] : written)
      tensor.copy_(last_tile(whole, tensor.sizes().vec(), tiles));
    for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i)
      outputs[i] = last_tile(outputs[i], expected[i].shape, tiles);
    return outputs;
  };
  return Callable(detail::Adapted{std::nullopt, call});
}

// A mean or a maximum over equal tiles is that of one, so the tiles must also differ for once.
bool is_separable(const Trial& trial, const Inputs& inputs, const Reference& reference) {
  if (!ignores_first_tile(trial, inputs, reference, {})) return false;
  Inputs last = other_inputs(inputs.subject, 1000, 0);
  Inputs first = other_inputs(inputs.subject, 2000, 1);
  const std::optional<Reference> alone = prepared_reference(trial, last);
  return alone && attempt_prepare(trial, first).empty() &&
         ignores_first_tile(trial, last, *alone,
                            host_tensors(first.subject.arguments, first.arguments));
}

std::vector<int64_t> tensors_to_lengthen(const Trial& trial, const Inputs& inputs,
                                         const Reference& reference) {
  const Signature& signature = trial.space.signature;
  Inputs untiled = inputs;
  untiled.subject.circumstances.tiled.reset();
  const int64_t allocated =
      run_kernel(trial, untiled, {.expected = &reference.outputs(), .unjudged = true})
          .largest_allocation;
  std::vector<int64_t> counts{tile_elements(signature, inputs.subject)};
  // Its dtype is not known, and is likely to be float32 or the case's.
  for (const int64_t width : {size_of(Dtype::float32), size_of(inputs.subject.dtype)}) {
    if (allocated / width >= 2 * counts.back()) counts.push_back(allocated / width);
  }
  std::erase_if(counts, [&](int64_t elements) {
    return !current_device().usable() ||
           !stays_ordinary(signature, inputs.subject, tile_count(elements));
  });
  return counts;
}

}  // namespace fusecheck
