#include "harness/findings/baseline.h"

#include "harness/common/files.h"
#include "harness/common/json.h"

namespace fusecheck {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kFormat = 1;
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
  json.allow_only({"target", "kind", "subjects", "layouts", "reason"});
  Waiver waiver{json["target"].text(), json["kind"].choice<Kind>(), read_names(json, "subjects"),
                read_names(json, "layouts"), json["reason"].text()};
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

bool covers(const Waiver& waiver, const std::string& target, const Finding& finding) {
  const Names odd = odd_tensors(finding.subject);
  return waiver.target == target && waiver.kind == finding.symptom.kind &&
         (!waiver.subjects || is_among(finding.symptom.subjects, *waiver.subjects)) &&
         (!waiver.layouts ||
          (is_among(odd, *waiver.layouts) && odd.empty() == waiver.layouts->empty()));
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
    Json entry{{"target", waiver.target}, {"kind", name_of(waiver.kind)}};
    if (waiver.subjects) entry["subjects"] = *waiver.subjects;
    if (waiver.layouts) entry["layouts"] = *waiver.layouts;
    entry["reason"] = waiver.reason;
    json["waivers"].push_back(entry);
  }
  return write_json(json, true);
}

void save_baseline(const std::filesystem::path& path, const Baseline& baseline) {
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    const std::string old = read_file(path, kMaxFileBytes);
    const bool has_comments = !Json::accept(old);
    if (has_comments) write_file(path.string() + ".commented", old);
  }
  write_file(path, format_baseline(baseline));
}

std::vector<std::string> waive(const Baseline& baseline, TargetRecord& record) {
  std::vector<std::string> stale;
  for (const Waiver& waiver : baseline) {
    bool used = false;
    for (Finding& finding : record.findings) {
      if (!covers(waiver, record.name, finding)) continue;
      if (finding.waiver.empty()) finding.waiver = waiver.reason;
      used = true;
    }
    if (!used && waiver.target == record.name)
      stale.push_back(name_of(waiver.kind) + ": " + waiver.reason);
  }
  return stale;
}

void extend(Baseline& baseline, const TargetRecord& record) {
  for (const Finding& finding : record.findings) {
    const auto is_cover = [&](const Waiver& waiver) {
      return covers(waiver, record.name, finding);
    };
    if (finding.warning || std::ranges::any_of(baseline, is_cover)) continue;
    Waiver waiver{record.name, finding.symptom.kind, std::nullopt, odd_tensors(finding.subject),
                  "known: " + finding.symptom.summary};
    // Which results a misread layout spoils differs from case to case.
    if (waiver.layouts->empty()) waiver.subjects = finding.symptom.subjects;
    baseline.push_back(std::move(waiver));
  }
}

}  // namespace fusecheck
