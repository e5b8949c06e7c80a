#include "harness/torch/reference/interception.h"

#include <torch/library.h>

#include "harness/torch/boxed.h"

namespace fusecheck {
namespace {

// It must sit below autograd, to see backward's operations and stay out of the graph. This is the
// one key there that PyTorch leaves unused in every supported version.
constexpr c10::DispatchKey kKey = c10::DispatchKey::FPGA;
constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER, kKey);

thread_local Interceptor* newest = nullptr;

void dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const Interceptor::Operation operation{op, keys, *stack};
  if (newest == nullptr) return operation.run();
  if (newest->decompose(operation)) return;
  const c10::impl::ExcludeDispatchKeyGuard once(kKey);
  const at::AutoDispatchBelowADInplaceOrView plain;
  newest->intercept(operation);
}

}  // namespace

void install_interception() {
  static auto* others = new torch::Library(torch::Library::IMPL, "_", kKey, __FILE__, __LINE__);
  others->fallback(torch::CppFunction::makeFromBoxedFunction<dispatch>());
  // For this key a composite kernel would win over the fallback, and hide the operation.
  static auto* aten = new torch::Library(torch::Library::IMPL, "aten", kKey, __FILE__, __LINE__);
  for (const c10::OperatorHandle& op : aten_operators()) {
    if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd) ||
        op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutogradNonFunctional) ||
        op.hasKernelForDispatchKey(c10::DispatchKey::CPU)) {
      aten->impl(c10::toString(op.operator_name()).c_str(),
                 torch::CppFunction::makeFromBoxedFunction<dispatch>());
    }
  }
}

Interceptor::Interceptor() : outer_(std::exchange(newest, this)), key_(kKey) {}

Interceptor::~Interceptor() { newest = outer_; }

void Interceptor::Operation::run() const { op.redispatchBoxed(keys & kBelow, &stack); }

std::span<c10::IValue> Interceptor::Operation::arguments() const {
  return last(stack, op.schema().arguments().size());
}

std::span<c10::IValue> Interceptor::Operation::results() const {
  return last(stack, op.schema().returns().size());
}

std::vector<at::Tensor> floating_tensors(std::span<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (c10::IValue value : values) {
    map_tensors(value, [&](const at::Tensor& tensor) {
      if (is_rounded(tensor.scalar_type())) tensors.push_back(tensor);
      return tensor;
    });
  }
  return tensors;
}

}  // namespace fusecheck
