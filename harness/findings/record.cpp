#include "harness/findings/record.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/common/names.h"

namespace fusecheck {
namespace {

// Correct kernels land just outside a bound in far fewer cases.
constexpr int64_t kCasesPerNearCase = 25;
constexpr int64_t kManyNearCases = 8;

std::string commonest(const TargetRecord& record) {
  std::pair<std::string, int64_t> most;
  for (const Tally* tally : {&record.discarded, &record.loose}) {
    for (const auto& entry : *tally) {
      if (entry.second > most.second && entry.first != kAllZeros) most = entry;
    }
  }
  return most.first;
}

}  // namespace

int64_t total(const Tally& tally) {
  int64_t sum = 0;
  for (const auto& [reason, cases] : tally) sum += cases;
  return sum;
}

void count(Tally& tally, const std::string& reason) {
  constexpr size_t most = 40;
  ++tally[tally.size() < most || tally.contains(reason) ? reason : "other reasons"];
}

void count(TargetRecord& record, const Outcome& outcome) {
  record.peak_memory = std::max(record.peak_memory, outcome.peak_memory);
  record.emulated.instructions += outcome.emulated.instructions;
  record.emulated.seconds += outcome.emulated.seconds;
  add_lines(record.reach, outcome.trace.lines);
  constexpr const char* tf32 =
      "the kernel multiplies matrices in TF32, which precision 'auto' allows";
  constexpr const char* fp8 =
      "tensor cores may sum fp8 products in 14 bits, which precision 'auto' allows";
  for (const auto& [used, note] :
       {std::pair(outcome.tensor_cores.tf32, tf32), {outcome.tensor_cores.fp8, fp8}}) {
    if (used && !contains(record.notes, note)) record.notes.emplace_back(note);
  }
  switch (outcome.status) {
    case Status::judged:
    case Status::declined:
    case Status::discarded:
    case Status::stopped:
      if (is_judged(outcome)) {
        ++record.cases;
      } else if (const std::string reason = why_not_judged(outcome); !reason.empty()) {
        count(record.discarded, reason);
      }
      break;
    case Status::loose: count(record.loose, outcome.reason); break;
    case Status::unsupported: count(record.unsupported, outcome.reason); break;
    case Status::probed: break;
  }
}

void count_stored(TargetRecord& record, const Outcome& outcome) {
  ++record.corpus_cases;
  add_lines(record.reach, outcome.trace.lines);
  if (outcome.status == Status::unsupported) count(record.unsupported, outcome.reason);
}

void merge(TargetRecord& record, const TargetRecord& other) {
  for (const auto member :
       {&TargetRecord::cases, &TargetRecord::corpus_cases, &TargetRecord::skipped})
    record.*member += other.*member;
  for (const auto member : {&TargetRecord::declined, &TargetRecord::discarded, &TargetRecord::loose,
                            &TargetRecord::unsupported}) {
    for (const auto& [reason, cases] : other.*member) (record.*member)[reason] += cases;
  }
  for (const std::string& note : other.notes) {
    if (!contains(record.notes, note)) record.notes.push_back(note);
  }
  record.seconds = std::max(record.seconds, other.seconds);
  record.peak_memory = std::max(record.peak_memory, other.peak_memory);
  record.emulated.instructions += other.emulated.instructions;
  record.emulated.seconds += other.emulated.seconds;
  record.input_digest.clear();
  const auto cause = [](const Finding& f) {
    return std::tie(f.symptom.kind, f.symptom.subjects, f.needs, f.warning);
  };
  for (const Finding& finding : other.findings) {
    // One case has one cause, however far each run got with explaining it. Without an explanation,
    // nothing says that two cases have.
    auto known = std::ranges::find_if(record.findings, [&](const Finding& f) {
      return f.symptom.kind == finding.symptom.kind &&
             f.symptom.subjects == finding.symptom.subjects && f.warning == finding.warning &&
             f.subject == finding.subject;
    });
    if (known == record.findings.end() && finding.explained)
      known = std::ranges::find(record.findings, cause(finding), cause);
    if (known == record.findings.end()) {
      record.findings.push_back(finding);
      continue;
    }
    const int64_t occurrences = known->occurrences + finding.occurrences;
    if (largest_argument(finding.subject) < largest_argument(known->subject) ||
        finding.needs.size() > known->needs.size())
      *known = finding;
    known->occurrences = occurrences;
  }
  merge(record.reach, other.reach);
  merge(record.account, other.account);
  decide(record);
}

void merge(RunRecord& run, const TargetRecord& other) {
  const auto known = std::ranges::find(run.targets, other.name, &TargetRecord::name);
  if (known == run.targets.end()) {
    run.targets.push_back(other);
  } else {
    merge(*known, other);
  }
}

void decide(TargetRecord& record) {
  const int64_t zeros = record.loose.contains(kAllZeros) ? record.loose.at(kAllZeros) : 0;
  const int64_t unjudged = total(record.discarded) + total(record.loose) - zeros;
  const int64_t near = record.loose.contains(kNearBound) ? record.loose.at(kNearBound) : 0;
  const std::string lacks = shortfall(record.account);
  const bool lack_is_the_cause =
      !lacks.empty() && record.cases > 0 && record.cases >= record.enough;
  record.verdict = Verdict::inconclusive;
  record.reason.clear();
  if (std::ranges::any_of(record.findings, &Finding::fails)) {
    record.verdict = Verdict::fail;
  } else if (!record.unsupported.empty()) {
    record.reason = "the emulator does not support " + record.unsupported.begin()->first;
  } else if (!record.cut_short.empty()) {
    record.reason = record.cut_short;
  } else if (record.cases < unjudged && !lack_is_the_cause) {
    record.reason = fmt::format("{} of {} cases could not be judged, mostly because {}", unjudged,
                                unjudged + record.cases, commonest(record));
  } else if (record.cases < record.enough) {
    record.reason = fmt::format("only {} cases were judged", record.cases);
    if (zeros > 0) record.reason += fmt::format(", and in {} zeros would pass", zeros);
  } else if (!lacks.empty()) {
    record.reason = lacks;
  } else if (near >= kManyNearCases && near * kCasesPerNearCase > record.cases) {
    record.reason =
        fmt::format("{} of {} cases were outside their bound, but not far enough to call", near,
                    near + record.cases);
  } else {
    record.verdict = Verdict::pass;
  }
}

bool is_warning(const Symptom& symptom, const Case& subject, bool strict) {
  return !strict && (symptom.kind == Kind::unvalidated || symptom.imprecise ||
                     (is_numeric(symptom.kind) && has_extreme_values(subject)));
}

}  // namespace fusecheck
