#include "harness/findings/baseline.h"

#include "harness/common/files.h"
#include "harness/findings/cause_json.h"

namespace fusecheck {
namespace {

constexpr int64_t kFormat = 2;
constexpr size_t kMaxFileBytes = size_t{4} << 20U;
constexpr size_t kMaxWaivers = 10'000;
constexpr size_t kMaxNames = 128;

std::optional<Names> read_names(const JsonReader& json, const char* key) {
  if (!json.has(key)) return std::nullopt;
  Names names;
  for (const JsonReader& item : json[key].items(kMaxNames)) names.push_back(item.text());
  return names;
}

Waiver read_waiver(const JsonReader& json) {
  Waiver waiver{.target = json["target"].text(),
                .file = json.has("file") ? json["file"].text() : "",
                .kind = json["kind"].choice<Kind>(),
                .subjects = read_names(json, "subjects"),
                .layouts = read_names(json, "layouts"),
                .reason = json["reason"].text()};
  if (json.has("cause")) {
    json.allow_only({"target", "file", "kind", "cause", "reason"});
    waiver.cause = read_cause(json["cause"]);
  } else {
    json.allow_only({"target", "file", "kind", "subjects", "layouts", "reason"});
  }
  json["reason"].require(waiver.reason.find_first_not_of(" \t\r\n") != std::string::npos,
                         "a reason that is not blank");
  return waiver;
}

Names odd_tensors(const Case& subject) {
  Names names;
  for_each_tensor(subject, [&](const TensorCase& tensor, bool, size_t) {
    if (!tensor.traits.empty()) names.push_back(tensor.name);
  });
  return names;
}

bool is_among(const Names& some, const Names& all) {
  return std::ranges::all_of(some, [&](const std::string& name) { return contains(all, name); });
}

// Each path is relative to the folder that pytest was started in, so one may be the longer.
bool is_for(const Waiver& waiver, const TargetRecord& record) {
  const std::string ours = "/" + waiver.file;
  const std::string theirs = "/" + record.test_file;
  return waiver.target == record.name &&
         (waiver.file.empty() || ours.ends_with(theirs) || theirs.ends_with(ours));
}

bool covers_by_kind(const Waiver& waiver, const Finding& finding) {
  const Names odd = odd_tensors(finding.subject);
  const auto matches = [&](const Symptom& symptom) {
    return waiver.kind == symptom.kind &&
           (!waiver.subjects || is_among(subjects_of(symptom), *waiver.subjects));
  };
  return (matches(finding.symptom) || std::ranges::any_of(finding.other_symptoms, matches)) &&
         (!waiver.layouts ||
          (is_among(odd, *waiver.layouts) && odd.empty() == waiver.layouts->empty()));
}

// Where no need tells two bugs apart, only the tensors do.
bool covers_by_cause(const Cause& waived, const Finding& finding) {
  const Cause& found = finding.cause;
  return covers(waived, found, finding.subject) &&
         (has_telling_need(waived) ||
          (waived.phase == found.phase &&
           (waived.tensors.empty() || is_among(found.tensors, waived.tensors))));
}

bool is_waived_by(const Waiver& waiver, const TargetRecord& record, const Finding& finding) {
  return is_for(waiver, record) &&
         (waiver.cause ? covers_by_cause(*waiver.cause, finding) : covers_by_kind(waiver, finding));
}

void save_baseline(const std::filesystem::path& path, const Baseline& baseline) {
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    const std::string old = read_file(path, kMaxFileBytes);
    const bool has_comments = !Json::accept(old);
    if (has_comments) write_file(path.string() + ".commented", old);
  }
  write_file(path, format_baseline(baseline));
}

}  // namespace

Baseline parse_baseline(std::string_view text) {
  const Json json = parse_versioned(text, "a baseline", "waivers", kFormat);
  const JsonReader root(json);
  root.allow_only({"format", "waivers"});
  Baseline baseline;
  for (const JsonReader& item : root["waivers"].items(kMaxWaivers))
    baseline.push_back(read_waiver(item));
  return baseline;
}

Baseline load_baseline(const std::filesystem::path& path) {
  try {
    return parse_baseline(read_file(path, kMaxFileBytes));
  } catch (const InputError& error) {
    throw InputError("cannot read the baseline " + path.string() + ": " + error.what());
  }
}

std::string format_baseline(const Baseline& baseline) {
  Json json{{"format", kFormat}, {"waivers", Json::array()}};
  for (const Waiver& waiver : baseline) {
    Json entry{{"target", waiver.target}};
    if (!waiver.file.empty()) entry["file"] = waiver.file;
    entry["kind"] = name_of(waiver.kind);
    if (waiver.cause) entry["cause"] = to_json(*waiver.cause);
    if (waiver.subjects) entry["subjects"] = *waiver.subjects;
    if (waiver.layouts) entry["layouts"] = *waiver.layouts;
    entry["reason"] = waiver.reason;
    json["waivers"].push_back(entry);
  }
  return write_json(json, true);
}

std::vector<std::string> waive(const Baseline& baseline, TargetRecord& record) {
  std::vector<std::string> stale;
  for (const Waiver& waiver : baseline) {
    bool used = false;
    for (Finding& finding : record.findings) {
      if (!is_waived_by(waiver, record, finding)) continue;
      used = true;
      if (!finding.waiver.empty()) continue;
      finding.waiver = waiver.reason;
      finding.broad_waiver = !waiver.cause;
    }
    if (!used && is_for(waiver, record))
      stale.push_back(name_of(waiver.kind) + ": " + waiver.reason);
  }
  return stale;
}

Baseline update_baseline(const std::filesystem::path& path, const TargetRecord& record,
                         const std::function<std::string(const Finding&)>& reason_for) {
  const FolderLock lock(std::filesystem::absolute(path).parent_path());
  const bool exists = std::filesystem::exists(path);
  Baseline baseline = exists ? load_baseline(path) : Baseline();
  const size_t before = baseline.size();
  for (const Finding& finding : record.findings) {
    const auto waives = [&](const Waiver& waiver) { return is_waived_by(waiver, record, finding); };
    if (finding.warning || std::ranges::any_of(baseline, waives)) continue;
    baseline.push_back({.target = record.name,
                        .file = record.test_file,
                        .kind = finding.symptom.kind,
                        .cause = finding.cause,
                        .reason = reason_for(finding)});
  }
  if (!exists || baseline.size() > before) save_baseline(path, baseline);
  return baseline;
}

}  // namespace fusecheck
