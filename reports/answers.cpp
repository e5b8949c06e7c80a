#include "reports/answers.h"

#include <fmt/format.h>

#include "reports/words.h"

namespace fusecheck {

std::vector<Detail> describe_answer(const TargetRecord& record) {
  if (!record.answer) return {};
  const auto& [at_task_size, dry, own_share, passes_with] = *record.answer;
  const char* how = dry ? "in a dry run, which judges no values" : "in full";
  std::vector<Detail> lines{
      {"task size", at_task_size == AtTaskSize::not_run
                        ? "no verdict there"
                        : fmt::format("{} there, {}",
                                      at_task_size == AtTaskSize::pass ? "passes" : "fails", how)}};
  if (own_share)
    lines.push_back({"own work", *own_share < 0.01
                                     ? "under 1% of the task's"
                                     : fmt::format("{:.0f}% of the task's", 100 * *own_share)});
  if (!passes_with.empty()) lines.push_back({"note", "it passes with " + passes_with});
  return lines;
}

Json to_json(const AnswerRecord& answer) {
  Json json{{"at_task_size", name_of(answer.at_task_size)}, {"dry_run", answer.dry}};
  if (answer.own_share) json["own_share"] = std::round(*answer.own_share * 1000) / 1000;
  if (!answer.passes_with.empty()) json["passes_with"] = answer.passes_with;
  return json;
}

AnswerRecord read_answer(const JsonReader& json) {
  AnswerRecord answer{json["at_task_size"].choice<AtTaskSize>(), json["dry_run"].boolean()};
  if (json.has("own_share")) answer.own_share = json["own_share"].number();
  if (json.has("passes_with")) answer.passes_with = json["passes_with"].text();
  return answer;
}

Json grade_json(const TargetRecord& record) {
  Json json{{"verdict", name_of(record.verdict)}};
  json.update(to_json(record.answer.value_or(AnswerRecord{})));
  json["findings"] = Json::array();
  for (const Finding& finding : record.findings) {
    if (!finding.fails()) continue;
    Json& entry = json["findings"].emplace_back(Json{{"kind", name_of(finding.symptom.kind)},
                                                     {"summary", summarize(finding.symptom)},
                                                     {"needs", needs_of(finding)}});
    if (finding.at_task_size) entry["at_task_size"] = *finding.at_task_size;
    for (const auto& [label, text] : details_of(finding.symptom)) entry["details"][label] = text;
    if (!finding.case_file.empty()) entry["case_file"] = finding.case_file;
  }
  json["cases"] = record.cases;
  if (record.doubt.reason) json["reason"] = describe(record.doubt);
  return json;
}

}  // namespace fusecheck
