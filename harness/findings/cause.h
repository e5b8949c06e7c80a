// The identity of a finding, which triage, shards, SARIF and baselines all share.
// docs/findings.md gives the rules in words.
#pragma once

#include "harness/findings/need.h"
#include "harness/findings/symptom.h"

namespace fusecheck {

// Kinds that one mistake may show as, by the case, the device or chance, have one effect.
enum class Effect : uint8_t {
  results,
  metadata,
  mutation,
  stream,
  launch,
  rejected,
  unvalidated,
  hang,
  fallback,
};
constexpr auto names_of(Effect /*tag*/) {
  return std::array{"results",  "metadata",    "mutation", "stream",  "launch",
                    "rejected", "unvalidated", "hang",     "fallback"};
}
Effect effect_of(const Symptom& symptom);

struct Cause {
  Effect effect = Effect::results;
  Phase phase = Phase::forward;
  Names tensors;
  // Only those that tell causes apart, and not those that merely let this one show.
  std::vector<Need> needs;
  // Above zero, the failure grows likelier along any size, and shows from about so many elements.
  int64_t elements = 0;

  bool operator==(const Cause&) const = default;
};

// The cause of a failure about which no more is known.
Cause bare_cause(const Symptom& symptom);

// Whether some need is rare enough that a failure with it is probably of this cause. The others,
// such as a size of at least 2, hold for most cases.
bool has_telling_need(const Cause& cause);

// Whether the cause may have given this symptom on this case.
bool fits(const Cause& cause, const Case& subject, const Symptom& symptom);

// Whether `other`, whose minimized case is `subject`, is this cause or a special case of it.
bool covers(const Cause& cause, const Cause& other, const Case& subject);

// A short text that is the same for every seed and device.
std::string fingerprint(const Cause& cause);

// How ordinary the input is that a failure needs.
enum class Level : uint8_t { common, unusual, extreme };
constexpr auto names_of(Level /*tag*/) { return std::array{"common", "unusual", "extreme"}; }
Level level_of(const Case& minimized);

}  // namespace fusecheck
