#include "harness/findings/cause.h"

#include "harness/cases/layout.h"
#include "harness/common/names.h"
#include "harness/findings/cause_json.h"

namespace fusecheck {
namespace {

constexpr int64_t kLargestSmallSize = 3;
constexpr int64_t kLongestUsualSize = int64_t{1} << 18;  // the largest vocabularies

bool share_a_name(const Names& some, const Names& others) {
  return std::ranges::any_of(some, [&](const std::string& name) { return contains(others, name); });
}

bool is_about_int32(const Need& need) {
  const auto* layout = std::get_if<LayoutNeed>(&need);
  return is_circumstance(need, {Circumstance::tiled}) ||
         (layout != nullptr && layout->departure == Departure::far);
}

// Whether one mistake often fails with the need and without it, by the case that it starts from.
bool is_weak(const Need& need) {
  if (const auto* size = std::get_if<SizeNeed>(&need)) {
    return (size->rule == SizeNeed::Rule::at_least || size->rule == SizeNeed::Rule::any_at_least) &&
           size->number <= kLargestSmallSize;
  }
  const auto* argument = std::get_if<ArgumentNeed>(&need);
  return argument != nullptr && argument->state <= ArgumentNeed::State::absent;
}

// Whether two needs speak of the same thing, if not in the same terms.
bool have_one_topic(const Need& a, const Need& b) {
  if (is_about_int32(a) || is_about_int32(b)) return is_about_int32(a) && is_about_int32(b);
  if (a.index() != b.index()) return false;
  return std::visit(
      [&]<class T>(const T& one) {
        const T& other = std::get<T>(b);
        if constexpr (std::is_same_v<T, LayoutNeed>) {
          return one.upstream ? other.upstream : share_a_name(one.tensors, other.tensors);
        } else if constexpr (std::is_same_v<T, SizeNeed>) {
          return share_a_name(one.sizes, other.sizes);
        } else if constexpr (std::is_same_v<T, IndexNeed>) {
          return one.tensor == other.tensor;
        } else if constexpr (std::is_same_v<T, DtypeNeed> || std::is_same_v<T, ScalarNeed>) {
          return one.name == other.name;
        } else if constexpr (std::is_same_v<T, ArgumentNeed>) {
          return one.state == other.state;
        } else {
          return one == other;
        }
      },
      a);
}

// A misread layout may spoil any result, and a wrong forward any gradient.
bool may_show_as(const Cause& cause, const Cause& seen) {
  if (cause.effect != seen.effect) return false;
  const bool results = cause.effect == Effect::results;
  if (results && has_need<LayoutNeed>(cause.needs)) return true;
  if (cause.phase != seen.phase) {
    return cause.effect == Effect::stream ||
           (cause.phase == Phase::forward &&
            (has_telling_need(cause) || (results && !cause.tensors.empty())));
  }
  return (results && has_telling_need(cause)) || cause.tensors.empty() || seen.tensors.empty() ||
         share_a_name(cause.tensors, seen.tensors);
}

// Wrong results in different tensors, that need the same or only a few more elements of one size.
bool have_one_trigger(const Cause& a, const Cause& b) {
  if (a.effect != Effect::results || b.effect != a.effect || a.phase != b.phase) return false;
  if (has_telling_need(a) || has_telling_need(b)) return a.needs == b.needs;
  return std::ranges::find_first_of(a.needs, b.needs, have_one_topic) != a.needs.end();
}

bool is_large_enough(const Cause& cause, const Case& subject) {
  return 2 * largest_argument(subject) >= cause.elements;
}

}  // namespace

Effect effect_of(const Symptom& symptom) {
  // A write between a view's elements is as stray as one outside its storage.
  const auto* change = std::get_if<Change>(&symptom.evidence);
  if (change != nullptr && change->part == Change::Part::gap) return Effect::results;
  return from_name<Effect>(name_of(symptom.kind)).value_or(Effect::results);
}

Cause bare_cause(const Symptom& symptom) {
  Cause cause{effect_of(symptom), symptom.phase, symptom.tensors};
  if (symptom.kind == Kind::mutation && cause.effect == Effect::results) cause.tensors.clear();
  return cause;
}

bool has_telling_need(const Cause& cause) {
  return std::ranges::any_of(cause.needs, [](const Need& need) {
    return !is_weak(need) && !is_circumstance(need, {Circumstance::other_calls}) &&
           !is_circumstance(need, {Circumstance::first_call});
  });
}

bool fits(const Cause& cause, const Case& subject, const Symptom& symptom) {
  return may_show_as(cause, bare_cause(symptom)) &&
         (symptom.steady() || is_large_enough(cause, subject)) && hold(cause.needs, subject);
}

bool covers(const Cause& cause, const Cause& other, const Case& subject) {
  const auto is_shared = [&](const Need& need) {
    const auto* values = std::get_if<ValuesNeed>(&need);
    const auto* indices = std::get_if<IndexNeed>(&need);
    // Nearly every case of some size has the later patterns.
    return is_weak(need) || (values != nullptr && !values->non_finite) ||
           (indices != nullptr && indices->pattern >= Pattern::repeat) ||
           std::ranges::any_of(cause.needs,
                               [&](const Need& own) { return have_one_topic(own, need); });
  };
  const auto applies = [&](const Need& need) {
    return is_weak(need) || contains(other.needs, need) || holds(need, subject);
  };
  return (may_show_as(cause, other) || have_one_trigger(cause, other)) &&
         (other.elements > 0 || is_large_enough(cause, subject)) &&
         std::ranges::all_of(cause.needs, applies) && std::ranges::all_of(other.needs, is_shared);
}

std::string fingerprint(const Cause& cause) {
  Cause stable{cause.effect, cause.phase, cause.tensors, cause.needs};
  std::erase_if(stable.needs, is_weak);
  std::ranges::sort(stable.tensors);
  if (has_telling_need(cause)) stable.tensors.clear();
  if (has_need<LayoutNeed>(cause.needs)) stable.phase = Phase::forward;
  return write_json(to_json(stable), false);
}

Level level_of(const Case& minimized) {
  const Circumstances& run = minimized.circumstances;
  if (run.tiled || has_trait(minimized, TraitKind::far) || has_extreme_values(minimized) ||
      has_non_finite_values(minimized) ||
      std::ranges::any_of(minimized.sizes, [](int64_t size) { return size > kLongestUsualSize; }))
    return Level::extreme;
  // No caller chooses the layout of an upstream gradient: a plain .sum() sends a zero stride.
  const auto is_unusual = [](const TensorCase& tensor) {
    const Values& values = tensor.values;
    return tensor.present &&
           (!tensor.traits.empty() || element_count(tensor.shape) == 0 ||
            (is_floating(tensor.dtype) &&
             (values.family != Family::normal || values.scale != 0 || values.shift != 0)));
  };
  return minimized.misuse || run.backward_twice ||
                 std::ranges::any_of(minimized.arguments, is_unusual)
             ? Level::unusual
             : Level::common;
}

}  // namespace fusecheck
