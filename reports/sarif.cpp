#include "reports/sarif.h"

#include <fmt/format.h>

#include "harness/common/json.h"
#include "reports/places.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

// In a message, braces mark a placeholder and "](" a link.
Json message(const std::string& text) {
  std::string plain;
  for (const char c : text) {
    if (c == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", plain}};
}

Json location(const std::string& file, int64_t line) {
  const std::string path = shown_path(file);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool plain = std::isalnum(c) != 0 || contains(std::string_view("/-._~"), c);
    uri += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri}}}, {"region", {{"startLine", line}}}}}};
}

Json result_json(const TargetRecord& target, const Finding& finding) {
  const std::string kind = name_of(finding.symptom.kind);
  Finding unwaived = finding;
  unwaived.waiver.clear();
  Json json{{"ruleId", kind},
            {"ruleIndex", static_cast<int>(finding.symptom.kind)},
            {"level", finding.warning ? "warning" : "error"},
            {"message", message(render_finding(target.name, unwaived))},
            {"locations", Json::array()},
            {"partialFingerprints",
             {{"cause/v1", target.name + "|" + kind + "|" + join(subjects_of(finding.symptom)) +
                               "|" + join(needs_of(finding))},
              {"cause/v2", target.name + "|" + fingerprint(finding.cause)}}},
            {"properties",
             {{"target", target.name},
              {"case_file", finding.case_file},
              {"level", name_of(level_of(finding.subject))}}}};
  const std::vector<Place>& places = finding.symptom.places;
  for (size_t i = 0; i < places.size(); ++i) {
    Json place = location(places[i].file, places[i].line);
    if (i > 0) place["id"] = i;
    json[i == 0 ? "locations" : "relatedLocations"].push_back(std::move(place));
  }
  // A GPU names no lines, and code scanning shows no result without one.
  if (places.empty() && !finding.case_file.empty())
    json["locations"].push_back(location(finding.case_file, 1));
  if (!finding.waiver.empty())
    json["suppressions"].push_back({{"kind", "external"}, {"justification", finding.waiver}});
  return json;
}

}  // namespace

std::string render_sarif(const RunRecord& run) {
  Json rules = Json::array();
  for (const char* kind : names_of(Kind{}))
    rules.push_back(
        {{"id", kind},
         {"shortDescription", message(fmt::format("A kernel fails the {} check", kind))}});
  Json results = Json::array();
  Json notifications = Json::array();
  for (const TargetRecord& target : run.targets) {
    for (const Finding& finding : target.findings) results.push_back(result_json(target, finding));
    if (target.verdict == Verdict::inconclusive)
      notifications.push_back(
          {{"level", "error"},
           {"message", message(target.name + " is inconclusive: " + describe(target.doubt))}});
  }
  const Json invocation{{"executionSuccessful", notifications.empty()},
                        {"toolExecutionNotifications", notifications}};
  const Json one_run{{"tool", {{"driver", {{"name", "fusecheck"}, {"rules", rules}}}}},
                     {"invocations", Json::array({invocation})},
                     {"results", results},
                     {"properties", {{"device", run.device}}}};
  return write_json({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                     {"version", "2.1.0"},
                     {"runs", Json::array({one_run})}},
                    true);
}

}  // namespace fusecheck
