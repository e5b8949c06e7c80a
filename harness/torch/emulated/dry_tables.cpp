#include "harness/torch/emulated/dry_tables.h"

#include <ATen/ATen.h>

#include "harness/common/names.h"
#include "harness/emulator/launch.h"
#include "harness/torch/boxed.h"

namespace fusecheck {
namespace {

constexpr int64_t kEnd = 1024;  // indices of a long dimension

at::Tensor on_host(const at::Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  return at::from_blob(emulator::host_view(tensor.mutable_data_ptr()), tensor.sizes(),
                       tensor.strides(), tensor.options().device(c10::kCPU));
}

at::Tensor end_of(at::Tensor tensor) {
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) > 4 * kEnd) tensor = tensor.narrow(axis, -kEnd, kEnd);
  }
  TORCH_CHECK(std::cmp_less_equal(tensor.numel(), emulator::kMaxDryWork), "the end is too large");
  return tensor;
}

bool is_table(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && !value.toTensor().is_floating_point();
}

// The operation on the ends of its arguments. One that is looked up in, or written to by index,
// stays whole.
c10::Stack run_on_ends(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments) {
  const bool by_index =
      contains(std::array{"aten::index", "aten::index_select", "aten::gather", "aten::take",
                          "aten::_index_put_impl_", "aten::scatter_", "aten::index_copy_"},
               op.schema().name());
  c10::Stack stack(arguments.begin(), arguments.end());
  for (size_t i = 0; i < stack.size(); ++i) {
    TORCH_CHECK(i == 0 || !is_written(op.schema().arguments()[i]), "it may resize an argument");
    map_tensors(stack[i], [&](const at::Tensor& tensor) {
      return by_index && i == 0 ? on_host(tensor) : end_of(on_host(tensor));
    });
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  return stack;
}

void compute_ends(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments,
                  std::span<const c10::IValue> results) {
  const std::string& name = op.schema().name();
  if (name == "aten::arange" && arguments.size() == 4) {  // start, end, step and out
    const at::Tensor whole = on_host(results[0].toTensor());
    const at::Tensor end = end_of(whole);
    end.copy_(at::arange(whole.numel() - end.numel(), whole.numel()) * arguments[2].toScalar() +
              arguments[0].toScalar());
    return;
  }
  // Its result could be of any size.
  if (!arguments[0].isTensor() || op.hasTag(at::Tag::dynamic_output_shape)) return;
  const c10::Stack ends = run_on_ends(op, arguments);
  if (is_written(op.schema().arguments()[0])) return;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!is_table(results[i])) continue;
    const at::Tensor whole = on_host(results[i].toTensor());
    at::Tensor end = ends[i].toTensor();
    // Positions and running sums also count what comes before the end.
    const int64_t before = whole.numel() == whole.size(-1) ? whole.numel() - end.numel() : 0;
    if (name == "aten::sort" && i == 1) end = end + before;
    if (name == "aten::cumsum") end = end + end.max().item<int64_t>() * before / kEnd;
    end_of(whole).copy_(end);
  }
}

}  // namespace

void compute_ends_of_tables(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments,
                            std::span<const c10::IValue> results) {
  if (std::ranges::none_of(results, is_table)) return;
  try {
    compute_ends(op, arguments, results);
  } catch (const c10::Error&) {
    return;  // the operation cannot be done on the ends alone, and its results stay zero
  }
}

}  // namespace fusecheck
