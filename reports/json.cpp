#include "reports/json.h"

#include "harness/cases/case_json.h"
#include "harness/findings/cause_json.h"
#include "reports/account.h"
#include "reports/answers.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

double rounded(double seconds) { return std::round(seconds * 1000) / 1000; }

Json map_json(const ErrorMap& map) {
  return {{"name", map.name}, {"shape", map.shape}, {"columns", map.columns}, {"cells", map.cells}};
}

Json lines_json(const Reach& reach) {
  Json json = Json::array();
  for (const auto& [kernel, files] : reach.kernels) {
    for (const auto& [file, lines] : files) {
      Json entry{{"kernel", kernel},
                 {"file", file},
                 {"reached", Json::array()},
                 {"missed", Json::array()}};
      for (const auto& [line, reached] : lines)
        entry[reached ? "reached" : "missed"].push_back(line);
      json.push_back(std::move(entry));
    }
  }
  return json;
}

Json coverage_json(const Reach& reach) {
  Json json{{"layouts", Json::object()},
            {"lines", lines_json(reach)},
            {"sources", reach.sources},
            {"kept_cases", reach.kept_cases},
            {"timeline", Json::array()}};
  for (const auto& [tensor, counts] : reach.layouts) {
    Json& row = json["layouts"][tensor] = Json::object();
    for (const auto& [layout, count] : counts)
      row[layout] = {
          {"passed", count.passed}, {"failed", count.failed}, {"declined", count.declined}};
  }
  for (const auto& [seconds, cases, features, lines] : reach.timeline)
    json["timeline"].push_back({{"seconds", rounded(seconds)},
                                {"cases", cases},
                                {"features", features},
                                {"lines", lines}});
  return json;
}

Json details_json(const std::vector<Detail>& details) {
  Json json = Json::object();
  for (const Detail& detail : details) {
    Json& text = json[detail.label];
    text = text.is_null() ? detail.text : text.get<std::string>() + "; " + detail.text;
  }
  return json;
}

Json symptom_json(const Symptom& symptom) {
  return {{"kind", name_of(symptom.kind)},
          {"phase", name_of(symptom.phase)},
          {"summary", summarize(symptom)},
          {"subjects", subjects_of(symptom)},
          {"details", details_json(details_of(symptom))}};
}

Json finding_json(const Finding& finding) {
  Json json{{"kind", name_of(finding.symptom.kind)},
            {"phase", name_of(finding.symptom.phase)},
            {"level", name_of(finding.level.value_or(Level::common))},
            {"case_file", finding.case_file},
            {"elements", largest_argument(finding.subject)},
            {"summary", summarize(finding.symptom)},
            {"needs", needs_of(finding)},
            {"likely", likely_cause(finding)},
            {"promise", describe_exclusions(finding)},
            {"details", details_json(details_of(finding))},
            {"symptoms", Json::array({symptom_json(finding.symptom)})},
            {"explained", finding.explained},
            {"cause", to_json(finding.cause)},
            {"toll", to_json(finding.toll)},
            {"found_at", finding.found_at},
            {"found_after_seconds", rounded(finding.found_after)},
            {"shrink_seconds", rounded(finding.shrink_seconds)},
            {"occurrences", finding.occurrences},
            {"subjects", subjects_of(finding.symptom)},
            {"reruns", finding.reruns},
            {"reproduced", finding.reproduced},
            {"case", to_json(finding.subject)}};
  for (const Symptom& symptom : finding.other_symptoms)
    json["symptoms"].push_back(symptom_json(symptom));
  if (!finding.symptom.map.cells.empty()) json["errors"] = map_json(finding.symptom.map);
  if (!finding.first_map.cells.empty()) json["errors_when_found"] = map_json(finding.first_map);
  if (finding.caveat != Caveat::none) json["caveat"] = name_of(finding.caveat);
  if (!finding.waiver.empty()) json["reason"] = finding.waiver;
  return json;
}

Json target_json(const TargetRecord& target) {
  Json json{{"name", target.name},
            {"verdict", name_of(target.verdict)},
            {"cases", target.cases},
            {"seconds", rounded(target.seconds)},
            {"findings", Json::array()},
            {"warnings", Json::array()},
            {"waived", Json::array()},
            {"stale_waivers", target.stale_waivers},
            {"signature", target.signature},
            {"notes", notes_of(target)},
            {"corpus_cases", target.corpus_cases},
            {"skipped", target.skipped},
            {"declined", target.declined},
            {"refusals", quote(target.refusals)},
            {"discarded", describe(target.discarded)},
            {"too_loose", describe(target.loose)},
            {"unsupported", describe(target.unsupported)},
            {"worker_peak_bytes", target.peak_memory},
            {"warp_instructions", target.emulated.instructions},
            {"emulator_seconds", rounded(target.emulated.seconds)},
            {"coverage", coverage_json(target.reach)}};
  for (const Finding& finding : target.findings) {
    const char* list = finding.warning ? "warnings" : "findings";
    json[finding.waiver.empty() ? list : "waived"].push_back(finding_json(finding));
  }
  if (target.gpu) json["gpu"] = name_of(*target.gpu);
  if (target.account.kept) json["account"] = account_json(target.account);
  if (target.answer) json["answer"] = to_json(*target.answer);
  if (target.cut_short.reason) json["cut_short"] = describe(target.cut_short);
  if (target.doubt.reason) json["reason"] = describe(target.doubt);
  if (!target.waiver.empty()) json["waiver"] = target.waiver;
  if (!target.input_digest.empty()) json["input_digest"] = target.input_digest;
  if (target.as_expected) json["as_expected"] = *target.as_expected;
  return json;
}

}  // namespace

std::string render_json(const RunRecord& run) {
  Json json{{"format", 1}, {"device", run.device}, {"seed", run.seed}, {"targets", Json::array()}};
  for (const TargetRecord& target : run.targets) json["targets"].push_back(target_json(target));
  if (!run.problems.empty()) json["problems"] = run.problems;
  return write_json(json, true);
}

}  // namespace fusecheck
