#include "harness/api/registry.h"

#include "harness/common/error.h"
#include "harness/devices/device.h"
#include "harness/judge/tensors.h"

namespace fusecheck {
namespace {

// Never destroyed: the functions in it belong to a library that may be unloaded first.
std::vector<Target>& targets() {
  static auto* all = new std::vector<Target>;
  return *all;
}

}  // namespace

bool detail::add_target(Target target) {
  targets().push_back(std::move(target));
  return true;
}

void detail::wrong_parameter_type(size_t position, const char* wanted) {
  throw InputError("the function takes " + std::string(wanted) + " as parameter " +
                   std::to_string(position) + ", which is not what the signature gives it");
}

void* current_stream() { return current_device().stream(); }

const std::vector<Target>& registered_targets() { return targets(); }

TargetInfo describe_target(const Target& target) {
  const Options& options = target.options;
  TargetInfo info{target.name,      target.signature,  {}, options.layouts, options.skip,
                  options.backward, options.non_finite};
  for (const c10::ScalarType type : options.dtypes) {
    const std::optional<Dtype> dtype = dtype_of(type);
    if (!dtype)
      throw InputError("target " + target.name + ": unsupported dtype " + c10::toString(type));
    info.dtypes.push_back(*dtype);
  }
  return info;
}

void check_arity(const Target& target, const Signature& signature) {
  for (const Callable* function : {&target.kernel, &target.reference}) {
    if (function->adapted().arity == signature.call_order.size()) continue;
    throw InputError("the signature has " + std::to_string(signature.call_order.size()) +
                     " parameters, and the " +
                     (function == &target.kernel ? "kernel" : "reference") + " takes " +
                     std::to_string(function->adapted().arity));
  }
}

}  // namespace fusecheck
