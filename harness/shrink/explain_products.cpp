// Finds that a rule on one or two sizes is really one between a size and a product of two others.
#include "harness/common/names.h"
#include "harness/shrink/inquiry.h"

namespace fusecheck {
namespace {

using Rule = SizeNeed::Rule;
using Triple = std::array<size_t, 3>;  // the size, and the factors

struct Relation {
  std::array<bool, 3> fails;  // where the size is below the product, at it, and above it
  Rule rule;
  int64_t number = 0;
};

constexpr std::array<Relation, 6> kRelations{{{{false, false, true}, Rule::greater},
                                              {{false, true, true}, Rule::greater, -1},
                                              {{true, false, false}, Rule::less},
                                              {{true, true, false}, Rule::less, 1},
                                              {{true, false, true}, Rule::different},
                                              {{false, true, false}, Rule::same}}};

// Null if one of the cases is not valid or not judged, or if they follow no relation.
const Relation* relation_at(Inquiry& inquiry, const Triple& sizes, int64_t first, int64_t second) {
  const int64_t product = first * second;
  const std::array places{product - 1, product, product + 1, product / 2, 2 * product + 1};
  std::array<bool, 5> fails{};
  for (size_t i = 0; i < fails.size(); ++i) {
    const std::array values{places[i], first, second};
    std::optional<Case> changed = inquiry.subject;
    for (size_t n = 0; n < 3 && changed; ++n)
      changed = resized(inquiry.space, *changed, sizes[n], values[n]);
    if (!changed ||
        !std::ranges::equal(sizes, values, {}, [&](size_t size) { return changed->sizes[size]; }))
      return nullptr;
    const Answer answer = inquiry.ask(*changed);
    if (answer != Answer::fails && !is_pass(answer)) return nullptr;
    fails[i] = answer == Answer::fails;
  }
  const auto* found =
      std::ranges::find(kRelations, std::array{fails[0], fails[1], fails[2]}, &Relation::fails);
  return found == kRelations.end() || fails[3] != fails[0] || fails[4] != fails[2] ? nullptr
                                                                                   : found;
}

// Returns whether it has replaced the needs on these sizes.
bool try_triple(Inquiry& inquiry, const Triple& sizes) {
  const Sizes& values = inquiry.subject.sizes;
  Names names;
  for (const size_t size : sizes) names.push_back(name_in_needs(inquiry.subject, size));
  const auto is_within = [&](const FoundNeed& found) {
    const auto* need = std::get_if<SizeNeed>(&found.need);
    return need != nullptr && std::ranges::all_of(need->sizes, [&](const std::string& name) {
             return contains(names, name);
           });
  };
  const auto is_a_sign = [&](const FoundNeed& found) {
    if (!is_within(found)) return false;
    const Rule rule = std::get<SizeNeed>(found.need).rule;
    return rule == Rule::at_most || rule == Rule::equal || rule >= Rule::same;
  };
  // Shrinking has brought such a case to the relation's edge.
  if (std::abs(values[sizes[0]] - values[sizes[1]] * values[sizes[2]]) > 1 ||
      std::ranges::none_of(inquiry.needs, is_a_sign))
    return false;
  const Relation* relation = relation_at(inquiry, sizes, 2, 3);
  if (relation == nullptr || relation != relation_at(inquiry, sizes, 7, 4)) return false;
  const SizeNeed need{names, relation->rule, relation->number};
  if (!holds(need, inquiry.subject)) return false;
  std::erase_if(inquiry.needs, is_within);
  return inquiry.claim(need, Answer::passes);
}

}  // namespace

void explain_products(Inquiry& inquiry) {
  const size_t count = inquiry.subject.sizes.size();
  for (size_t size = 0; size < count; ++size) {
    for (size_t a = 0; a < count; ++a) {
      for (size_t b = a + 1; b < count; ++b) {
        if (size != a && size != b && try_triple(inquiry, {size, a, b})) return;
      }
    }
  }
}

}  // namespace fusecheck
