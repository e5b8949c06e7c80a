#include "harness/findings/waiving.h"

#include "harness/common/names.h"
#include "harness/findings/identity.h"

namespace fusecheck {
namespace {

bool is_among(const Names& some, const Names& all) {
  return std::ranges::all_of(some, [&](const std::string& name) { return contains(all, name); });
}

bool fits_format_1(const Waiver& waiver, const Finding& finding) {
  const Names layouts = waiver.layouts.value_or(Names());
  // The search decides which upstream gradient shows a misread layout first.
  const bool names_upstream =
      std::ranges::any_of(finding.subject.gradients,
                          [&](const TensorCase& one) { return contains(layouts, one.name); });
  bool is_odd = false;
  bool is_named = true;
  for_each_tensor(finding.subject, [&](const TensorCase& tensor, bool is_gradient, size_t) {
    if (tensor.traits.empty()) return;
    is_odd = true;
    is_named = is_named && (is_gradient ? names_upstream : contains(layouts, tensor.name));
  });
  const auto matches = [&](const Symptom& symptom) {
    return waiver.kind == symptom.kind &&
           (!waiver.subjects || is_among(subjects_of(symptom), *waiver.subjects));
  };
  return (matches(finding.symptom) || std::ranges::any_of(finding.other_symptoms, matches)) &&
         (!waiver.layouts || (is_named && is_odd != layouts.empty()));
}

// Where no need tells two bugs apart, only the tensors do.
bool fits_format_2(const Cause& waived, const Cause& found) {
  return has_telling_need(waived) ||
         (waived.phase == found.phase &&
          (waived.tensors.empty() || is_among(found.tensors, waived.tensors)));
}

bool is_about(const Waiver& waiver, const Finding& finding) {
  if (waiver.inconclusive) return false;
  if (!waiver.cause) return fits_format_1(waiver, finding);
  const Finding known{.symptom = {waiver.kind, waiver.cause->phase},
                      .cause = *waiver.cause,
                      .needs = waiver.cause->needs,
                      .explained = true,
                      .warning = finding.warning};
  // On a GPU, garbage shows at some sizes and not at others.
  Finding seen = finding;
  if (waiver.covers && waiver.covers->has_garbage() && finding.toll.has_garbage())
    std::erase_if(seen.cause.needs,
                  [](const Need& need) { return std::holds_alternative<SizeNeed>(need); });
  return is_same_finding(known, seen) &&
         (waiver.covers || fits_format_2(*waiver.cause, finding.cause));
}

bool is_by_layout(const Waiver& waiver) {
  return waiver.cause ? has_need<LayoutNeed>(waiver.cause->needs)
                      : !waiver.layouts.value_or(Names()).empty();
}

// All that an earlier format says is a kind. That is taken for its class, in any tensor.
std::optional<Excess> excess_over_kind(const Waiver& waiver, const Toll& seen) {
  const Harm own = harm_of(waiver.kind);
  for (const Damage& damage : seen.damage) {
    const Harm harm = damage.harm;
    const bool gives_values = own == Harm::wrong || is_garbage(own);
    const bool may_follow =
        gives_values && (harm <= Harm::non_finite || (is_garbage(harm) && is_by_layout(waiver)));
    if (!are_alike(own, harm) && !may_follow && own != Harm::other) return Excess{damage};
  }
  return std::nullopt;
}

std::optional<Excess> excess_over(const Waiver& waiver, const Toll& seen) {
  return waiver.covers ? excess_of(seen, *waiver.covers, is_by_layout(waiver))
                       : excess_over_kind(waiver, seen);
}

// One case may show only a consequence, but a whole finding must show the waived class itself.
std::optional<Excess> excess_over(const Waiver& waiver, const Finding& finding) {
  if (std::optional<Excess> excess = excess_over(waiver, finding.toll)) return excess;
  const Harm own = harm_of(waiver.kind);
  const bool shows_it =
      waiver.covers ? overlap(finding.toll, *waiver.covers)
                    : own == Harm::other || finding.toll.has(own) || has_kind(finding, waiver.kind);
  const bool is_one_case = !finding.explained && finding.occurrences == 1;
  if (shows_it || is_one_case || finding.toll.damage.empty()) return std::nullopt;
  return Excess{finding.toll.damage[0]};
}

// The symptom for just these of its results. Wrong outputs hide wrong gradients here too.
Symptom restricted(Symptom symptom, std::vector<Spoiled> results) {
  const WrongElement worst = results[0].worst;
  if (result_name(worst) != result_name(symptom.worst.value_or(worst))) {
    symptom.map = {};
    symptom.evidence = WrongValues{};
  }
  if (worst.is_gradient && symptom.phase == Phase::forward) symptom.kernels.clear();
  symptom.kind = worst.is_gradient ? Kind::gradient : Kind::output;
  symptom.phase = worst.is_gradient ? Phase::backward : Phase::forward;
  symptom.worst = worst;
  symptom.tensors.clear();
  for (const Spoiled& result : results) {
    if (result.worst.is_gradient == worst.is_gradient &&
        !contains(symptom.tensors, result.worst.tensor))
      symptom.tensors.push_back(result.worst.tensor);
  }
  symptom.spoiled = std::move(results);
  return symptom;
}

// Returns the part of its results that has to be a symptom of its own, if there is one.
std::optional<Symptom> sort_symptom(const Baseline& waivers, const Finding& sighting,
                                    Symptom& symptom) {
  std::vector<const Waiver*> about;
  for (const Waiver& waiver : waivers) {
    // Format 1 speaks of minimized cases.
    if (waiver.cause && is_about(waiver, sighting)) about.push_back(&waiver);
  }
  if (about.empty()) return std::nullopt;
  const auto is_covered = [&](const Toll& toll) {
    return std::ranges::any_of(about, [&](const Waiver* one) { return !excess_over(*one, toll); });
  };
  symptom.waived = is_covered(sighting.toll) ? Waived::within : Waived::beyond;
  if (symptom.waived == Waived::within || sighting.toll.has_garbage()) return std::nullopt;
  std::vector<Spoiled> covered;
  std::vector<Spoiled> rest;
  for (const Spoiled& result : symptom.spoiled)
    (is_covered(toll_of(result)) ? covered : rest).push_back(result);
  if (covered.empty() || rest.empty() || covered[0].worst.is_gradient > rest[0].worst.is_gradient)
    return std::nullopt;
  Symptom worse = restricted(symptom, std::move(rest));
  symptom = restricted(symptom, std::move(covered));
  symptom.waived = is_covered(toll_of(symptom)) ? Waived::within : Waived::beyond;
  return worse;
}

}  // namespace

// Each path is relative to the folder that pytest was started in, so one may be the longer.
bool is_for(const Waiver& waiver, const std::string& target, const std::string& test_file) {
  const std::string ours = "/" + waiver.file;
  const std::string theirs = "/" + test_file;
  return waiver.target == target &&
         (waiver.file.empty() || ours.ends_with(theirs) || theirs.ends_with(ours));
}

// A finding that was not explained may hold failures that the waiver's needs would keep out.
bool waives(const Waiver& waiver, const Finding& finding) {
  const bool is_known =
      !waiver.cause || can_be_waived(finding) || finding.symptom.waived == Waived::within;
  return is_known && is_about(waiver, finding) && !excess_over(waiver, finding);
}

void waive(const Baseline& waivers, Finding& finding) {
  finding.excess.reset();
  finding.waiver.clear();
  for (const Waiver& waiver : waivers) {
    if (waives(waiver, finding)) {
      finding.waiver = waiver.reason;
      finding.broad_waiver = !waiver.covers;
      return finding.excess.reset();
    }
    // What needs more than the waived finding is another one, but its cases were the waiver's.
    const bool is_near = is_about(waiver, finding) ||
                         (finding.symptom.waived == Waived::beyond &&
                          is_about(waiver, sighting_of(finding.symptom, finding.subject, false)));
    if (!finding.excess && !finding.warning && is_near)
      finding.excess = excess_over(waiver, finding);
  }
}

void sort_by_waivers(const Baseline& waivers, const Case& subject, bool strict,
                     std::vector<Symptom>& symptoms) {
  for (size_t i = 0; i < symptoms.size() && !waivers.empty(); ++i) {
    const Finding sighting = sighting_of(symptoms[i], subject, strict);
    if (std::optional<Symptom> worse = sort_symptom(waivers, sighting, symptoms[i]))
      symptoms.push_back(std::move(*worse));
  }
}

bool can_be_waived(const Finding& finding) {
  return !finding.has_case() || (finding.explained && finding.caveat != Caveat::not_shrunk);
}

void fit_to(const Finding& finding, Waiver& waiver) {
  waiver.kind = finding.symptom.kind;
  waiver.cause = finding.cause;
  waiver.covers = finding.toll;
  waiver.subjects = waiver.layouts = std::nullopt;
}

}  // namespace fusecheck
