// Lets Python call the built-in targets with no harness, for the tools that fusecheck is compared
// with.
#include <ATen/ATen.h>
#include <torch/library.h>

#include "harness/axes/generator.h"
#include "harness/cases/case_json.h"
#include "harness/cases/work.h"
#include "harness/judge/inputs.h"
#include "harness/numbers/random.h"
#include "harness/signature/solver.h"
#include "harness/torch/call.h"
#include "harness/torch/device.h"
#include "harness/torch/reference/reference.h"
#include "harness/torch/registry.h"
#include "harness/torch/tensors.h"

namespace fusecheck {
namespace {

using Optionals = c10::List<std::optional<at::Tensor>>;

struct Builtin {
  explicit Builtin(const Declared& declared)
      : space(describe_target(declared)), target(runnable(declared.target, space.signature)) {}
  Space space;
  Target target;
};

const Builtin& builtin(const std::string& name) {
  static std::map<std::string, Builtin> known;
  for (const Declared& declared : declared_targets()) {
    if (declared.target.name == name) return known.try_emplace(name, declared).first->second;
  }
  throw InputError("there is no target " + name);
}

// A case with these sizes, or the nearest valid ones. `seed` decides the scalars and which optional
// arguments there are. Leading dimensions follow the named sizes.
Case case_of(const Space& space, at::IntArrayRef sizes, int64_t seed) {
  Case model = simplest_case(space);
  if (space.signature.has_leading()) model.sizes.resize(sizes.size(), 1);
  for (size_t i = 0; i < model.sizes.size(); ++i)
    model.sizes = with_size_near(space.signature, model.sizes, i, sizes[i]);
  SeededChoices choices(seed);
  return generate_like(Axes(space), model, choices);
}

// Dense CPU tensors of normal values, or of the values that the signature asks for; and the
// scalars.
std::tuple<Optionals, std::string> make(const std::string& name, at::IntArrayRef sizes,
                                        int64_t dtype, int64_t seed) {
  const auto& [space, target] = builtin(name);
  Case subject = case_of(space, sizes, seed);
  subject.dtype = space.info.dtypes[dtype % space.info.dtypes.size()];
  for (TensorCase& tensor : subject.arguments) {
    tensor = {.name = tensor.name,
              .present = tensor.present,
              .dtype = subject.dtype,
              .values = {.seed = tensor.values.seed}};
  }
  resolve(space, subject);
  TORCH_CHECK(estimate_work(space, subject) < 1 << 27, "too large");
  Inputs inputs(subject);
  if (auto prepared = make_reference(target, space)->prepare(inputs))
    inputs = with_arguments(space.signature, std::move(inputs), std::move(*prepared));
  Optionals tensors;
  for (const at::Tensor& tensor : host_tensors(inputs.subject.arguments, inputs.arguments))
    tensors.push_back(tensor.defined() ? std::optional(tensor) : std::nullopt);
  Json scalars = Json::array();
  for (const NamedScalar& scalar : subject.scalars) scalars.push_back(scalar_json(scalar.value));
  return {tensors, scalars.dump()};
}

Tensors call(const std::string& name, bool reference, const Optionals& given,
             const std::string& scalars) {
  const auto& [space, target] = builtin(name);
  Case subject;
  for (const Json& value : Json::parse(scalars)) {
    Scalar& scalar = subject.scalars.emplace_back().value;
    if (value.is_boolean()) scalar = value.get<bool>();
    if (value.is_number_integer()) scalar = value.get<int64_t>();
    if (value.is_number_float()) scalar = value.get<double>();
    if (value.is_string()) scalar = value.get<std::string>();
  }
  Tensors tensors;
  for (const std::optional<at::Tensor> tensor : given)
    tensors.push_back(tensor.value_or(at::Tensor()));
  return invoke(reference ? target.reference : target.kernel,
                in_call_order(space.signature, subject, tensors));
}

std::string describe_builtin(const std::string& name) {
  const Space& space = builtin(name).space;
  Json json{{"sizes", space.signature.size_names},
            {"leading", space.signature.has_leading()},
            {"dtypes", space.info.dtypes.size()}};
  for (const TensorParameter& tensor : space.signature.tensors) {
    json["tensors"].push_back(
        {{"written", tensor.role != Role::input},
         {"compared", tensor.role == Role::inout || tensor.role == Role::out},
         {"gradient", space.takes_gradient(tensor, tensor.dtypes[0].value_or(Dtype::float32))}});
  }
  return json.dump();
}

}  // namespace
}  // namespace fusecheck

TORCH_LIBRARY(fusecheck_builtin, library) {
  // Only for PyTorch's current stream: the device is never prepared, so nothing is guarded.
  fusecheck::set_current_device(fusecheck::linked_device());
  library.def("make", fusecheck::make);
  library.def("call", fusecheck::call);
  library.def("describe", fusecheck::describe_builtin);
}
