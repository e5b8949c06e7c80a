// Reads a run's record back. Only the fields of the first release are required.
#include "harness/cases/case_json.h"
#include "harness/common/files.h"
#include "harness/findings/cause_json.h"
#include "reports/account.h"
#include "reports/answers.h"
#include "reports/json.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 20U;
constexpr size_t kMaxItems = size_t{1} << 20U;
constexpr int64_t kMaxCount = int64_t{1} << 53;

int64_t count_in(const JsonReader& json, const char* key) {
  return json.has(key) ? json[key].integer(0, kMaxCount) : 0;
}
double number_in(const JsonReader& json, const char* key) {
  return json.has(key) ? json[key].number() : 0;
}
std::string text_in(const JsonReader& json, const char* key) {
  return json.has(key) ? json[key].text() : "";
}

std::vector<JsonReader> items_in(const JsonReader& json, const char* key) {
  return json.has(key) ? json[key].items(kMaxItems) : std::vector<JsonReader>();
}

std::vector<std::pair<std::string, JsonReader>> fields_in(const JsonReader& json, const char* key) {
  if (!json.has(key)) return {};
  return json[key].fields(kMaxItems);
}

std::vector<std::string> texts_in(const JsonReader& json, const char* key) {
  std::vector<std::string> texts;
  for (const JsonReader& item : items_in(json, key)) texts.push_back(item.text());
  return texts;
}

ErrorMap map_in(const JsonReader& finding, const char* key) {
  if (!finding.has(key)) return {};
  const JsonReader json = finding[key];
  ErrorMap map{json["name"].text(),
               {},
               json["columns"].integer(1, ErrorMap::kMaxColumns),
               json["cells"].text()};
  for (const JsonReader& size : items_in(json, "shape"))
    map.shape.push_back(size.integer(0, kMaxCount));
  json["cells"].require(map.cells.find_first_not_of("0123456789") == std::string::npos &&
                            std::ssize(map.cells) <= map.columns * ErrorMap::kMaxRows,
                        "at most 32 rows of digits");
  return map;
}

Symptom read_symptom(const JsonReader& json) {
  Symptom symptom = quoted_symptom(json["kind"].choice<Kind>(), text_in(json, "summary"));
  symptom.tensors = texts_in(json, "subjects");
  if (json.has("phase")) symptom.phase = json["phase"].choice<Phase>();
  for (const auto& [label, text] : fields_in(json, "details")) {
    std::get<Quoted>(symptom.evidence).details.push_back({label, text.text()});
    if (const auto part = from_name<Place::Part>(label))
      add_places(symptom.places, *part, text.text());
  }
  std::ranges::stable_sort(symptom.places, {}, &Place::part);
  return symptom;
}

Finding read_finding(const JsonReader& json) {
  Finding finding{.symptom = read_symptom(json),
                  .explained = json.has("explained") && json["explained"].boolean(),
                  .waiver = text_in(json, "reason"),
                  .case_file = text_in(json, "case_file"),
                  .found_at = count_in(json, "found_at"),
                  .found_after = number_in(json, "found_after_seconds"),
                  .shrink_seconds = number_in(json, "shrink_seconds"),
                  .occurrences = count_in(json, "occurrences"),
                  .reruns = count_in(json, "reruns"),
                  .reproduced = count_in(json, "reproduced"),
                  .first_map = map_in(json, "errors_when_found"),
                  .quoted_needs = texts_in(json, "needs"),
                  .quoted_likely = text_in(json, "likely"),
                  .quoted_promise = text_in(json, "promise")};
  finding.symptom.map = map_in(json, "errors");
  if (json.has("cause")) finding.cause = read_cause(json["cause"]);
  if (json.has("toll")) finding.toll = read_toll(json["toll"]);
  if (json.has("caveat")) finding.caveat = json["caveat"].choice<Caveat>();
  if (json.has("level") && finding.explained && finding.caveat != Caveat::not_shrunk)
    finding.level = json["level"].choice<Level>();
  for (const JsonReader& symptom : items_in(json, "symptoms"))
    list_symptom(finding, read_symptom(symptom));
  if (json.has("case")) finding.subject = read_case(json["case"]);
  return finding;
}

Reach read_reach(const JsonReader& json) {
  Reach reach{.kept_cases = count_in(json, "kept_cases")};
  for (const auto& [tensor, row] : fields_in(json, "layouts")) {
    std::map<std::string, LayoutCount>& counts = layouts_of(reach, tensor);
    for (const auto& [layout, cell] : row.fields(kMaxItems))
      counts[layout] = {count_in(cell, "passed"), count_in(cell, "failed"),
                        count_in(cell, "declined")};
  }
  for (const JsonReader& entry : items_in(json, "lines")) {
    LinesReached& lines = reach.kernels[entry["kernel"].text()][entry["file"].text()];
    for (const bool reached : {false, true}) {
      for (const JsonReader& line : items_in(entry, reached ? "reached" : "missed"))
        lines[line.integer(1, UINT32_MAX)] = reached;
    }
  }
  for (const auto& [file, text] : fields_in(json, "sources")) reach.sources[file] = text.text();
  for (const JsonReader& moment : items_in(json, "timeline"))
    reach.timeline.push_back({number_in(moment, "seconds"), count_in(moment, "cases"),
                              count_in(moment, "features"), count_in(moment, "lines")});
  return reach;
}

TargetRecord read_target(const JsonReader& json) {
  TargetRecord target{.name = json["name"].text(),
                      .verdict = json["verdict"].choice<Verdict>(),
                      .doubt = {reason_from(text_in(json, "reason"))},
                      .waiver = text_in(json, "waiver"),
                      .signature = text_in(json, "signature"),
                      .notes = texts_in(json, "notes"),
                      .stale_waivers = texts_in(json, "stale_waivers"),
                      .cases = count_in(json, "cases"),
                      .corpus_cases = count_in(json, "corpus_cases"),
                      .skipped = count_in(json, "skipped"),
                      .seconds = number_in(json, "seconds"),
                      .peak_memory = count_in(json, "worker_peak_bytes"),
                      .emulated = {static_cast<uint64_t>(count_in(json, "warp_instructions")),
                                   number_in(json, "emulator_seconds")}};
  target.only_watched = target.verdict == Verdict::watched;
  for (const auto& [key, cases] : fields_in(json, "declined"))
    target.declined[key] = cases.integer(0, kMaxCount);
  for (const auto& [key, tally] : {std::pair("discarded", &target.discarded),
                                   {"refusals", &target.refusals},
                                   {"too_loose", &target.loose},
                                   {"unsupported", &target.unsupported}}) {
    for (const auto& [reason, cases] : fields_in(json, key))
      (*tally)[reason_from(reason)] = cases.integer(0, kMaxCount);
  }
  for (const std::string list : {"findings", "warnings", "waived"}) {
    for (const JsonReader& item : items_in(json, list.c_str()))
      target.findings.emplace_back(read_finding(item)).warning = list == "warnings";
  }
  if (json.has("gpu")) target.gpu = json["gpu"].choice<Gpu>();
  if (json.has("account")) target.account = read_account(json["account"]);
  if (json.has("answer")) target.answer = read_answer(json["answer"]);
  target.cut_short = {reason_from(text_in(json, "cut_short"))};
  if (json.has("coverage")) target.reach = read_reach(json["coverage"]);
  return target;
}

}  // namespace

RunRecord parse_record(std::string_view text) {
  const Json json = parse_versioned(text, "a fusecheck report", "targets", 1);
  const JsonReader root(json);
  RunRecord run{root["device"].text()};
  run.problems = texts_in(root, "problems");
  if (root.has("seed") && json["seed"].is_number_unsigned()) run.seed = json["seed"];
  for (const JsonReader& target : items_in(root, "targets"))
    run.targets.push_back(read_target(target));
  return run;
}

RunRecord load_record(const std::filesystem::path& path) {
  try {
    return parse_record(read_file(path, kMaxFileBytes));
  } catch (const InputError& error) {
    throw InputError("cannot read the report " + path.string() + ": " + error.what());
  }
}

}  // namespace fusecheck
