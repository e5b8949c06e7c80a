// Writes a case as JSON, leaving out the fields that have their default.
#include "harness/cases/case_json.h"

namespace fusecheck {
namespace {

Json to_json(const Values& values) {
  Json json{{"family", name_of(values.family)}, {"seed", values.seed}};
  if (values.scale != 0) json["scale"] = values.scale;
  if (values.shift != 0) json["shift"] = values.shift;
  if (values.dominant_at) json["dominant_at"] = *values.dominant_at;
  return json;
}

Json to_json(const Domain& domain) {
  Json json{{"kind", name_of(domain.kind)}, {"low", domain.low}, {"high", domain.high}};
  if (domain.sentinel) json["sentinel"] = *domain.sentinel;
  return json;
}

Json to_json(const TensorCase& tensor) {
  Json json{{"name", tensor.name}};
  if (!tensor.present) json["present"] = false;
  if (tensor.idle) json["idle"] = true;
  if (!tensor.exists()) return json;
  if (tensor.fitted) {
    json["dtype"] = name_of(tensor.dtype);
    json["shape"] = tensor.shape;
    json["strides"] = tensor.layout.strides;
    json["offset"] = tensor.layout.offset;
    json["storage"] = tensor.layout.storage;
    if (tensor.layout.shares) json["shares"] = *tensor.layout.shares;
  } else {
    json["fitted"] = false;
  }
  for (const Trait& trait : tensor.traits) {
    json["traits"].push_back(
        {{"kind", name_of(trait.kind)}, {"dim", trait.dim}, {"amount", trait.amount}});
  }
  json["values"] = to_json(tensor.values);
  if (tensor.domain.kind != DomainKind::real) json["domain"] = to_json(tensor.domain);
  if (tensor.requires_grad) json["requires_grad"] = true;
  return json;
}

Json to_json(const std::vector<TensorCase>& tensors) {
  Json list = Json::array();
  for (const TensorCase& tensor : tensors) list.push_back(to_json(tensor));
  return list;
}

}  // namespace

Json scalar_json(const Scalar& scalar) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return Json();
        } else if constexpr (std::is_same_v<T, Dtype>) {
          return Json(name_of(value));
        } else {
          return Json(value);
        }
      },
      scalar);
}

Json to_json(const Case& subject) {
  Json json{{"dtype", name_of(subject.dtype)},
            {"sizes", Json::object()},
            {"leading", Json::array()},
            {"scalars", Json::object()}};
  for (size_t size = 0; size < subject.sizes.size(); ++size) {
    if (size < subject.size_names.size()) {
      json["sizes"][subject.size_names[size]] = subject.sizes[size];
    } else {
      json["leading"].push_back(subject.sizes[size]);
    }
  }
  for (const NamedScalar& scalar : subject.scalars)
    json["scalars"][scalar.name] = scalar_json(scalar.value);
  json["arguments"] = to_json(subject.arguments);
  json["gradients"] = to_json(subject.gradients);
  const Circumstances& circumstances = subject.circumstances;
  json["circumstances"] = {{"calls", name_of(circumstances.calls)},
                           {"backward_twice", circumstances.backward_twice},
                           {"placement", name_of(circumstances.placement)},
                           {"schedule", circumstances.schedule},
                           {"multiprocessors", circumstances.multiprocessors}};
  if (circumstances.autotune != 0) json["circumstances"]["autotune"] = circumstances.autotune;
  if (circumstances.tunes) json["circumstances"]["tunes"] = true;
  if (circumstances.autocast != Autocast::off)
    json["circumstances"]["autocast"] = name_of(circumstances.autocast);
  if (circumstances.tiled) json["circumstances"]["tiled"] = *circumstances.tiled;
  if (circumstances.dry) json["circumstances"]["dry"] = true;
  if (circumstances.other_device) json["circumstances"]["other_device"] = true;
  if (subject.misuse) {
    json["misuse"] = {{"argument", subject.misuse->argument}};
    if (subject.misuse->dim) json["misuse"]["dim"] = *subject.misuse->dim;
  }
  return json;
}

}  // namespace fusecheck
