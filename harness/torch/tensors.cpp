#include "harness/torch/tensors.h"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include "harness/cases/values.h"
#include "harness/common/error.h"
#include "harness/torch/device.h"

namespace fusecheck {
namespace {

// In the order of Dtype.
constexpr std::array kScalarTypes{
    c10::kFloat, c10::kHalf, c10::kBFloat16, c10::kDouble, c10::kFloat8_e4m3fn, c10::kFloat8_e5m2,
    c10::kChar,  c10::kByte, c10::kShort,    c10::kInt,    c10::kLong,          c10::kBool};

}  // namespace

c10::ScalarType scalar_type(Dtype dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

std::optional<Dtype> dtype_of(c10::ScalarType type) {
  const auto* found = std::ranges::find(kScalarTypes, type);
  if (found == kScalarTypes.end()) return std::nullopt;
  return static_cast<Dtype>(found - kScalarTypes.begin());
}

at::Tensor to_tensor(const Array& array) {
  return at::tensor(array.values, c10::kDouble).view(array.shape).to(scalar_type(array.dtype));
}

Array to_array(std::string name, const at::Tensor& tensor) {
  Array array{.name = std::move(name), .shape = {0}};
  if (!tensor.defined()) return array;
  const std::optional<Dtype> dtype = dtype_of(tensor.scalar_type());
  if (!dtype)
    throw InputError(array.name + " has the unsupported dtype " +
                     c10::toString(tensor.scalar_type()));
  array.dtype = *dtype;
  array.shape = tensor.sizes().vec();
  const c10::NoGradGuard no_grad;
  const at::Tensor dense = tensor.resolve_neg().contiguous();
  const auto* bytes = static_cast<const std::byte*>(dense.const_data_ptr());
  Elements copy;
  if (dense.is_cuda()) {
    copy.resize(dense.nbytes());
    current_device().allocator.read(copy, bytes);
    bytes = copy.data();
  }
  array.values = load_numbers({bytes, dense.nbytes()}, *dtype);
  return array;
}

std::vector<at::Tensor> host_tensors(const std::vector<TensorCase>& described,
                                     const std::vector<Elements>& elements) {
  std::vector<at::Tensor> made(described.size());
  for (size_t i = 0; i < made.size(); ++i) {
    if (!described[i].exists()) continue;
    made[i] = at::empty(described[i].shape, scalar_type(described[i].dtype));
    std::copy_n(elements[i].data(), elements[i].size(),
                static_cast<std::byte*>(made[i].mutable_data_ptr()));
  }
  return made;
}

Raised current_exception() {
  const auto first_line = [](std::string_view text) {
    return Raised{.message = std::string(text.substr(0, std::min<size_t>(text.find('\n'), 400)))};
  };
  try {
    throw;
  } catch (const InputError&) {
    throw;
  } catch (const TargetError& error) {
    return error.raised;
  } catch (const c10::Error& error) {
    return first_line(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return first_line(error.what());
  } catch (...) {
    return {.message = "an exception that is not a std::exception"};
  }
}

}  // namespace fusecheck
