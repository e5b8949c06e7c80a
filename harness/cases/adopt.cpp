// Checks a stored case against the signature of the target that is to run it.
#include <algorithm>
#include <set>

#include "harness/cases/layout.h"
#include "harness/cases/promises.h"
#include "harness/cases/space.h"
#include "harness/common/error.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

template <class Named>
std::vector<std::string> names_in(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

// For each wanted name, its position among the stored ones.
std::vector<size_t> match(const char* what, const std::vector<std::string>& stored,
                          const std::vector<std::string>& wanted, bool ordered = false) {
  if (ordered ? stored != wanted : !std::ranges::is_permutation(stored, wanted)) {
    throw InputError(std::string("it has the ") + what + " (" + join(stored) +
                     "), and the signature has (" + join(wanted) + ")");
  }
  std::vector<size_t> positions;
  positions.reserve(wanted.size());
  for (const std::string& name : wanted) {
    positions.push_back(std::ranges::find(stored, name) - stored.begin());
  }
  return positions;
}

void reorder(const Signature& signature, Case& subject) {
  const Case stored = subject;
  match("tensors", names_in(stored.arguments), names_in(signature.tensors), true);
  const auto sizes = match("sizes", stored.size_names, signature.size_names);
  for (size_t i = 0; i < sizes.size(); ++i) subject.sizes[i] = stored.sizes[sizes[i]];
  subject.size_names = signature.size_names;
  if (std::optional<int64_t>& tiled = subject.circumstances.tiled;
      tiled && *tiled < std::ssize(sizes))
    tiled = std::ranges::find(sizes, *tiled) - sizes.begin();
  const auto scalars = match("scalars", names_in(stored.scalars), names_in(signature.scalars));
  for (size_t i = 0; i < scalars.size(); ++i) subject.scalars[i] = stored.scalars[scalars[i]];
  for (auto& [differs, index, amount] : subject.history) {
    if (differs == EarlierCall::Differs::size && index < std::ssize(sizes))
      index = std::ranges::find(sizes, index) - sizes.begin();
    if (differs == EarlierCall::Differs::scalar)
      index = std::ranges::find(scalars, index) - scalars.begin();
  }
}

bool overlaps_itself(const TensorCase& tensor) {
  std::set<int64_t> seen;
  bool twice = false;
  for_each_element(tensor.shape, tensor.layout, [&](const Shape&, int64_t position) {
    twice = twice || !seen.insert(position).second;
  });
  return twice;
}

void check_scalar(const ScalarParameter& parameter, const Scalar& resolved, Scalar& stored) {
  // A file holds a dtype as its name.
  if (const std::optional<Dtype> dtype = dtype_in(stored);
      dtype && !contains(parameter.choices, stored) && contains(parameter.choices, Scalar(*dtype)))
    stored = *dtype;
  // Some JSON tools write 2.0 as 2.
  if (const int64_t* whole = std::get_if<int64_t>(&stored)) {
    const Scalar floating = static_cast<double>(*whole);
    if (contains(parameter.choices, floating) && !contains(parameter.choices, stored))
      stored = floating;
    if (parameter.is_floating_range()) {
      stored = floating;
      return;
    }
  }
  if (parameter.choices.empty() ? stored == resolved : contains(parameter.choices, stored)) return;
  throw InputError("the signature does not allow " + parameter.name + " = " + describe(stored));
}

}  // namespace

void adopt(const Space& space, Case& subject) {
  const Signature& signature = space.signature;
  // An answer's scalars are of our making, and their first values leave a case as it was.
  for (const ScalarParameter& scalar : signature.scalars) {
    if (space.info.answer && !scalar.choices.empty() &&
        !contains(names_in(subject.scalars), scalar.name))
      subject.scalars.push_back({scalar.name, scalar.choices[0]});
  }
  reorder(signature, subject);
  if (!std::ranges::all_of(signature.limits,
                           [&](const Limit& l) { return l.holds(subject.sizes); })) {
    throw InputError("its sizes break the signature's limits");
  }
  Case expected = subject;
  resolve(space, expected);
  if (expected.circumstances != subject.circumstances || expected.history != subject.history)
    throw InputError("its circumstances are skipped, or do not fit its dtype or sizes");
  for (size_t i = 0; i < subject.scalars.size(); ++i) {
    check_scalar(signature.scalars[i], expected.scalars[i].value, subject.scalars[i].value);
  }
  for (size_t i = 0; i < subject.arguments.size(); ++i) {
    const TensorCase& tensor = subject.arguments[i];
    const TensorCase& wanted = expected.arguments[i];
    const auto require = [&](bool condition, const char* problem) {
      if (!condition) throw InputError(tensor.name + problem);
    };
    require(signature.tensors[i].list ? tensor.present == wanted.present
                                      : tensor.present || signature.tensors[i].optional,
            tensor.present ? " lies past the end of its list" : " is absent, but is not optional");
    if (!tensor.present) continue;
    require(tensor.shape == wanted.shape, "'s shape does not follow from the sizes");
    require(tensor.dtype == wanted.dtype, "'s dtype is not one that the signature allows");
    require(keeps(tensor, signature.tensors[i].promise),
            "'s layout breaks the signature's promise");
    require(tensor.domain == wanted.domain, "'s range of values is not the signature's");
    require(signature.tensors[i].role == Role::input ||
                (!tensor.layout.shares && !overlaps_itself(tensor)),
            " may be written, but overlaps itself or another argument");
    subject.arguments[i].requires_grad = wanted.requires_grad;
  }
}

}  // namespace fusecheck
