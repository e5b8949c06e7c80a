#include "harness/shrink/explanation.h"

#include <fmt/format.h>

#include <set>

#include "harness/common/names.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

class Explainer {
 public:
  Explainer(const Space& space, const Case& subject, Probe& probe)
      : space_(space), subject_(subject), probe_(probe), related_(subject.sizes.size()) {}

  std::vector<Need> run(const OutputDimensions& outputs) && {
    for (const Oddity& oddity : find_oddities(space_, subject_, outputs)) explain_oddity(oddity);
    const size_t first_size = needs_.size();
    for (size_t a = 0; a < subject_.sizes.size(); ++a) {
      for (size_t b = 0; b < subject_.sizes.size(); ++b) {
        if (a != b && !related_[a] && !related_[b]) explain_pair(a, b);
      }
    }
    for (size_t size = 0; size < subject_.sizes.size(); ++size) {
      if (!related_[size]) explain_size(size);
    }
    if (needs_.size() > first_size && depends_on_values()) {
      for (Need& need : std::span(needs_).subspan(first_size)) need.by_chance = true;
    }
    for (size_t i = 0; i < subject_.scalars.size(); ++i) explain_scalar(i);
    for (size_t i = 0; i < subject_.arguments.size(); ++i) explain_absence(i);
    return std::move(needs_);
  }

 private:
  // With the budget spent nothing is known, and nothing is claimed.
  bool clears(const Case& changed) { return !probe_.fails(changed) && !probe_.exhausted(); }

  void explain_oddity(const Oddity& oddity) {
    const Case changed = without(space_, subject_, oddity);
    if (!clears(changed)) return;
    if (oddity.copy && probe_.fails(without(space_, subject_, {.remove = oddity.copy}))) {
      needs_.push_back({oddity.copied_text, oddity.key, Aspect::values});
    } else {
      needs_.push_back({oddity.text, oddity.key, oddity.aspect});
    }
    needs_.back().reveals = probe_.was_blank(changed);
  }

  bool depends_on_values() {
    return is_numeric(probe_.symptom().kind) &&
           (std::ranges::count(needs_, Aspect::values, &Need::aspect) > 0 ||
            clears(with_other_values(subject_, 1)) || clears(with_other_values(subject_, 2)));
  }

  void add(const std::string& text, std::function<bool(const Case&)> holds) {
    needs_.push_back({text, text, std::nullopt, std::move(holds)});
  }

  // Whether the case fails with these two sizes; nothing if they are not valid.
  std::optional<bool> fails_with(size_t a, int64_t first, size_t b, int64_t second) {
    std::optional<Case> changed = resized(space_, subject_, a, first);
    if (changed) changed = resized(space_, *changed, b, second);
    if (!changed || changed->sizes[a] != first) return std::nullopt;
    return !clears(*changed);
  }

  void explain_pair(size_t a, size_t b) {
    const int64_t x = subject_.sizes[a];
    const int64_t y = subject_.sizes[b];
    if (x < y || x <= simplest_size(space_.signature, a) || y == 0) return;
    const bool equal = x == y;
    // The smallest equal sizes rule out most pairs, at a fraction of the cost of those below.
    if (!equal && fails_with(a, x, b, x) == true) return;
    // The relation must decide the failure at two further places.
    for (const int64_t step : {x, 3 * x}) {
      if (fails_with(a, x + step, b, x + step) != equal) return;
      if (fails_with(a, x + step + (equal ? x : x - y), b, x + step) != !equal) return;
    }
    const std::optional<bool> reversed = fails_with(a, 2 * x, b, 3 * x);
    if (equal && reversed == true) return;
    const bool either_way = !equal && reversed == true;
    related_[a] = related_[b] = true;
    const char* relation = either_way ? "≠" : ">";
    add(fmt::format("{} {} {}", size_name(subject_, a), equal ? "=" : relation,
                    size_name(subject_, b)),
        [=](const Case& c) {
          if (std::max(a, b) >= c.sizes.size()) return false;
          return either_way ? c.sizes[a] != c.sizes[b]
                            : c.sizes[a] >= c.sizes[b] && (c.sizes[a] == c.sizes[b]) == equal;
        });
  }

  void explain_size(size_t size) {
    const int64_t value = subject_.sizes[size];
    const int64_t least = simplest_size(space_.signature, size);
    std::vector<std::string> failing;
    std::vector<std::string> passing;
    std::set<int64_t> tried{value};
    for (const int64_t wanted : {value + 1, value + 2, 2 * value + 2, 2 * value + 5}) {
      const int64_t larger = with_size_near(space_.signature, subject_.sizes, size, wanted)[size];
      const std::optional<Case> changed = resized(space_, subject_, size, larger);
      if (larger < value || !changed || !tried.insert(larger).second) continue;
      (clears(*changed) ? passing : failing).push_back(std::to_string(larger));
      if (value <= least && passing.empty() && failing.size() == 2) break;
    }
    const std::string name = size_name(subject_, size);
    const auto at_least = [=](const Case& c) {
      return size < c.sizes.size() && c.sizes[size] >= value;
    };
    if (!passing.empty() && failing.empty()) {
      add(fmt::format("{} = {}", name, value),
          [=](const Case& c) { return size < c.sizes.size() && c.sizes[size] == value; });
    } else if (!passing.empty()) {
      add(fmt::format("{} = {} (or {}, but not {})", name, value, join(failing, " or "),
                      join(passing, " or ")),
          at_least);
    } else if (value > least) {
      const std::optional<Case> smallest = resized(space_, subject_, size, least);
      if (!smallest || !clears(*smallest)) return;
      add(fmt::format("{} ≥ {}", name, value), at_least);
      needs_.back().reveals = value == least + 1 && probe_.was_blank(*smallest);
    }
  }

  // The first choice is no oddity, yet the failure may need it.
  void explain_scalar(size_t index) {
    const ScalarParameter& parameter = space_.signature.scalars[index];
    const NamedScalar& scalar = subject_.scalars[index];
    std::vector<Scalar> others = parameter.choices;
    if (parameter.formula || (!others.empty() && others[0] != scalar.value)) return;
    if (others.empty()) others = {Scalar()};  // the simplest of a range
    bool any = false;
    for (const Scalar& other : others) {
      Case changed = subject_;
      changed.scalars[index].value = other;
      resolve(space_, changed);
      if (changed.scalars[index] == scalar) continue;
      if (!clears(changed)) return;
      any = true;
    }
    if (!any) return;
    add(scalar.name + " = " + describe(scalar.value),
        [=, ranged = parameter.choices.empty()](const Case& c) {
          return ranged || c.scalars[index] == scalar;
        });
  }

  void explain_absence(size_t index) {
    if (subject_.arguments[index].present) return;
    Case changed = subject_;
    changed.arguments[index].present = changed.arguments[index].requires_grad = true;
    resolve(space_, changed);
    if (!clears(changed)) return;
    add(changed.arguments[index].name + " is None",
        [=](const Case& c) { return !c.arguments[index].present; });
  }

  const Space& space_;
  const Case& subject_;
  Probe& probe_;
  std::vector<bool> related_;
  std::vector<Need> needs_;
};

}  // namespace

std::vector<Need> explain(const Space& space, const Case& subject, const OutputDimensions& outputs,
                          Probe& probe) {
  return Explainer(space, subject, probe).run(outputs);
}

bool needs_layout(const std::vector<Need>& needs) {
  return std::ranges::any_of(needs, [](const Need& need) { return need.aspect == Aspect::layout; });
}

bool has_needs(const Space& space, const Case& subject, const std::vector<Need>& needs) {
  const std::vector<Oddity> oddities = find_oddities(space, subject);
  const bool by_layout = needs_layout(needs);
  return std::ranges::all_of(needs, [&](const Need& need) {
    if (need.reveals) return true;
    if (!need.aspect) return by_layout || need.holds(subject);
    return std::ranges::find(oddities, need.key, &Oddity::key) != oddities.end();
  });
}

std::string cause_of(const Symptom& symptom, const std::vector<Need>& needs) {
  const bool by_layout = needs_layout(needs);
  std::set<std::string> parts;
  for (const Need& need : needs) {
    if (need.aspect == Aspect::layout ||
        (!by_layout && need.aspect != Aspect::values && !need.by_chance && !need.reveals))
      parts.insert(need.key);
  }
  if (!by_layout) parts.insert(symptom.subjects.begin(), symptom.subjects.end());
  return name_of(symptom.kind) + ": " + join(parts);
}

}  // namespace fusecheck
