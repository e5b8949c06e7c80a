#include "reports/sarif.h"

#include <fmt/format.h>

#include <filesystem>

#include "harness/common/json.h"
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

// Code scanning takes a path from the repository's root. One outside it stays absolute.
std::string path_in_repository(const std::string& file) {
  std::error_code ignored;
  const std::filesystem::path here = std::filesystem::current_path(ignored);
  std::filesystem::path root = here;
  while (root.has_relative_path() && !exists(root / ".git", ignored)) root = root.parent_path();
  const std::filesystem::path path = weakly_canonical(here / file, ignored);
  const std::filesystem::path inside =
      path.lexically_relative(root.has_relative_path() ? root : here);
  return inside.empty() || *inside.begin() == ".." ? path : inside;
}

// The first is the result's own, and code scanning shows none whose file is not in the repository.
std::vector<Place> places_to_show(const TargetRecord& target, const Finding& finding) {
  std::vector<Place> places = finding.symptom.places;
  const auto is_inside = [](const Place& place) {
    return !path_in_repository(place.file).starts_with('/');
  };
  const std::string test = finding.test.substr(0, finding.test.find("::"));
  for (const std::string& file : {test, target.test_file, finding.case_file}) {
    const Place whole{.file = file, .line = 1};
    if (!file.empty() && std::ranges::none_of(places, is_inside) &&
        (places.empty() || is_inside(whole)))
      places.push_back(whole);
  }
  std::ranges::stable_partition(places, is_inside);
  return places;
}

Json location(const std::string& file, int64_t line) {
  const std::string path = path_in_repository(file);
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
  const std::vector<Place> places = places_to_show(target, finding);
  for (size_t i = 0; i < places.size(); ++i) {
    Json place = location(places[i].file, places[i].line);
    if (i > 0) place["id"] = i;
    json[i == 0 ? "locations" : "relatedLocations"].push_back(std::move(place));
  }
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
  Json waived = Json::array();
  Json notifications = Json::array();
  for (const TargetRecord& target : run.targets) {
    // Code scanning opens an alert for a suppressed result too.
    for (const Finding& finding : target.findings)
      (finding.waiver.empty() ? results : waived).push_back(result_json(target, finding));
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
                     {"properties", {{"device", run.device}, {"waived", waived}}}};
  return write_json({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                     {"version", "2.1.0"},
                     {"runs", Json::array({one_run})}},
                    true);
}

}  // namespace fusecheck
