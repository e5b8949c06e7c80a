#include "harness/torch/wrappers.h"

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>

#include "harness/cases/tiling.h"
#include "harness/torch/tensors.h"

namespace fusecheck {
namespace {

class AutocastGuard {
 public:
  explicit AutocastGuard(c10::ScalarType type) {
    at::autocast::set_autocast_dtype(c10::kCUDA, type);
    at::autocast::set_autocast_enabled(c10::kCUDA, true);
  }
  ~AutocastGuard() {
    at::autocast::set_autocast_enabled(c10::kCUDA, false);
    at::autocast::set_autocast_dtype(c10::kCUDA, before_);
    at::autocast::clear_cache();
  }
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;

 private:
  c10::ScalarType before_ = at::autocast::get_autocast_dtype(c10::kCUDA);
};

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

}  // namespace

// The float32 arguments hold values of the case's dtype, so autocast's own casts lose nothing.
Callable under_autocast(const Callable& function, const Signature& signature, const Case& subject,
                        const std::vector<OutputInfo>& expected) {
  const auto call = [&, function](const CallValues& given) {
    const c10::ScalarType type = scalar_type(subject.dtype);
    const CallValues values =
        with_tensors(signature, given, [&](size_t index, const at::Tensor& tensor) {
          return is_widened(signature, subject, index) ? tensor.to(c10::kFloat) : tensor;
        });
    const AutocastGuard guard(type);
    Tensors outputs = invoke(function, values);
    for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i) {
      if (outputs[i].defined() && outputs[i].scalar_type() == c10::kFloat &&
          expected[i].dtype == name_of(subject.dtype))
        outputs[i] = outputs[i].to(type);
    }
    return outputs;
  };
  return Callable(detail::Adapted{std::nullopt, call});
}

Callable tiled(const Callable& function, const Signature& signature, const Case& subject,
               const Tiling& tiling) {
  const Tensors first = tiling.first == nullptr ? Tensors()
                                                : host_tensors(tiling.first->subject.arguments,
                                                               tiling.first->arguments);
  const auto call = [&, function, first, tiles = tiling.tiles,
                     &expected = *tiling.outputs](const CallValues& given) {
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

}  // namespace fusecheck
