#include "harness/torch/tensors.h"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include "harness/cases/values.h"
#include "harness/common/error.h"
#include "harness/common/names.h"
#include "harness/torch/device.h"
#include "harness/torch/host.h"

namespace fusecheck {
namespace {

// In the order of Dtype.
constexpr std::array kScalarTypes{
    c10::kFloat,       c10::kHalf, c10::kBFloat16,       c10::kDouble,          c10::kFloat8_e4m3fn,
    c10::kFloat8_e5m2, c10::kChar, c10::kByte,           c10::kShort,           c10::kInt,
    c10::kLong,        c10::kBool, c10::kFloat8_e8m0fnu, c10::kFloat4_e2m1fn_x2};

// The values of a subclass, or of a tensor that is not strided, in a plain tensor.
at::Tensor plain_values(const at::Tensor& tensor) {
  const bool is_subclass = tensor.key_set().has(c10::DispatchKey::Python);
  if (!is_subclass && tensor.layout() == c10::kStrided && !tensor.is_meta()) return tensor;
  // A subclass implements only some operators, and may answer those with one of its own.
  const std::array<at::Tensor (*)(const at::Tensor&), 4> ways{
      [](const at::Tensor& t) { return at::empty(t.sizes(), t.options()).copy_(t); },
      [](const at::Tensor& t) { return t.to_dense(); },
      [](const at::Tensor& t) { return t.dequantize(); },
      [](const at::Tensor& t) { return at::add(at::zeros(t.sizes(), t.options()), t); }};
  for (const auto way : ways) {
    at::Tensor plain;
    try {
      current_host().translating_errors([&] { plain = way(tensor); });
    } catch (const std::exception&) {
      continue;
    }
    if (!plain.key_set().has(c10::DispatchKey::Python) && plain.layout() == c10::kStrided &&
        !plain.is_meta() && plain.sizes() == tensor.sizes())
      return plain.to(tensor.scalar_type());
  }
  throw Unsupported("a result whose values cannot be copied into a plain tensor");
}

}  // namespace

c10::ScalarType scalar_type(Dtype dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

std::optional<Dtype> dtype_of(c10::ScalarType type) {
  const auto* found = std::ranges::find(kScalarTypes, type);
  if (found == kScalarTypes.end()) return std::nullopt;
  return static_cast<Dtype>(found - kScalarTypes.begin());
}

at::Tensor to_tensor(const Array& array) {
  if (is_packed(array.dtype)) {
    Shape shape = array.shape;
    shape.back() /= 2;
    at::Tensor packed = at::empty(shape, scalar_type(array.dtype));
    auto* bytes = static_cast<std::byte*>(packed.mutable_data_ptr());
    for (size_t i = 0; i < array.values.size(); i += 2)
      store_pair(array.values[i], array.values[i + 1], &bytes[i / 2]);
    return packed;
  }
  return at::tensor(array.values, c10::kDouble).view(array.shape).to(scalar_type(array.dtype));
}

Array to_array(std::string name, const at::Tensor& tensor) {
  Array array{.name = std::move(name), .shape = {0}};
  if (!tensor.defined()) return array;
  const std::optional<Dtype> dtype = dtype_of(tensor.scalar_type());
  if (!dtype)
    throw Unsupported("results of dtype " + lower_case(c10::toString(tensor.scalar_type())));
  array.dtype = *dtype;
  array.shape = tensor.sizes().vec();
  const c10::NoGradGuard no_grad;
  at::Tensor plain = plain_values(tensor).resolve_neg();
  if (is_packed(*dtype)) {
    if (array.shape.empty()) array.shape = {1};
    array.shape.back() *= 2;
    if (!plain.is_contiguous()) plain = plain.view(c10::kByte);  // which can be copied
  }
  const at::Tensor dense = plain.contiguous();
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
  using Form = Raised::Form;
  const auto first_line = [](Form form, std::string_view text) {
    return Raised{form, std::string(text.substr(0, std::min<size_t>(text.find('\n'), 400)))};
  };
  try {
    throw;
  } catch (const InputError&) {
    throw;
  } catch (const Unsupported&) {
    throw;
  } catch (const TargetError& error) {
    return error.raised;
  } catch (const c10::Error& error) {
    const bool is_accident = dynamic_cast<const c10::IndexError*>(&error) != nullptr;
    return first_line(is_accident ? Form::accident : Form::refusal, error.what_without_backtrace());
  } catch (const std::exception& error) {
    // The standard library throws the other types by itself, as `at` and `value` do.
    const bool is_refusal = dynamic_cast<const std::runtime_error*>(&error) != nullptr ||
                            dynamic_cast<const std::invalid_argument*>(&error) != nullptr ||
                            dynamic_cast<const std::domain_error*>(&error) != nullptr ||
                            typeid(error) == typeid(std::logic_error);
    return first_line(is_refusal ? Form::refusal : Form::accident, error.what());
  } catch (...) {
    return {.message = "an exception that is not a std::exception"};
  }
}

}  // namespace fusecheck
