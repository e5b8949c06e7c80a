#include "reports/account.h"

#include <span>

#include "harness/common/gpu.h"
#include "harness/common/names.h"
#include "harness/common/numerals.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

// "a", "a and b", "a, b and c"
std::string listed(std::vector<std::string> words) {
  if (words.size() < 2) return join(words);
  const std::string last = std::move(words.back());
  words.pop_back();
  return join(words) + " and " + last;
}

std::string describe_sizes(const Account& account) {
  std::vector<std::string> singly;
  std::vector<std::string> together;
  std::vector<std::string> launched;
  for (const auto& [name, value] : account.largest) {
    const std::string shown = name == "..." ? "leading" : name;
    singly.push_back(shown + " to " + with_commas(value));
    for (const auto& [other, most] : account.launched) {
      if (other == name && most > value) launched.push_back(shown + " to " + with_commas(most));
    }
  }
  for (const auto& [name, value] : account.together) together.push_back(with_commas(value));
  if (singly.empty()) return "fixed by the signature";
  return join(singly) + (together.size() > 1 ? "; together to " + join(together, " × ") : "") +
         (launched.empty() ? "" : "; launches only, " + join(launched));
}

std::vector<std::string> judged_dtypes(const Account& account) {
  std::vector<std::string> dtypes;
  for (const Facet& facet : account.facets) {
    if (facet.judged > 0 && from_name<Dtype>(facet.name)) dtypes.push_back(facet.name);
  }
  return dtypes;
}

std::string describe_results(const Account& account) {
  const std::string prefix = gradient_name("");
  std::vector<std::string> outputs;
  std::vector<std::string> gradients;
  for (const std::string& name : account.results) {
    const bool is_gradient = name.starts_with(prefix);
    (is_gradient ? gradients : outputs).push_back(name.substr(is_gradient ? prefix.size() : 0));
  }
  std::string text = outputs.empty() ? "no output" : listed(outputs);
  if (!gradients.empty())
    text +=
        (gradients.size() > 1 ? ", and gradients of " : ", and gradient of ") + listed(gradients);
  return text + ", in " + listed(judged_dtypes(account));
}

std::string describe_sight(const Account& account) {
  std::vector<std::string> parts;
  for (const std::string& dtype : judged_dtypes(account)) {
    if (account.sees.contains(dtype))
      parts.push_back(percent(coarsest(account.sees.at(dtype))) + " in " + dtype);
  }
  return parts.empty() ? "no steady error was measured" : "a steady error of " + join(parts);
}

std::string describe_kernels(const Account& account) {
  if (!account.knows_kernels) return "not known, since CUPTI could not watch them";
  return account.kernels.empty() ? "none but PyTorch's own" : join(account.kernels);
}

std::string describe_gaps(const PairCount& pairs) {
  constexpr size_t shown = 3;
  const std::string share =
      with_commas(pairs.planned - pairs.reached) + " of the sweep's " + with_commas(pairs.planned);
  if (pairs.gaps.empty())
    return share + " shapes at their full size";  // as a report of format 1 has it
  std::vector<std::string> examples;
  for (const Gap& gap : std::span(pairs.gaps).first(std::min(shown, pairs.gaps.size()))) {
    const std::string partners =
        gap.count == 1 ? gap.partners[0] : fmt::format("{} other levels", gap.count);
    examples.push_back(gap.level + (gap.count > 0 ? " with " + partners : ""));
  }
  return share + " pairs, such as " + listed(examples);
}

std::vector<std::string> not_tried(const Account& account) {
  std::vector<std::string> phrases;
  for (const Facet& facet : account.facets) {
    if (facet.judged == 0) phrases.push_back(facet.name + (facet.absent ? " (there is none)" : ""));
  }
  for (const Facet& sort : account.sorts) {
    if (!is_discarded_wholesale(sort)) continue;
    const std::string share =
        sort.judged == 0 ? ""
                         : fmt::format(" in {} of {} cases", sort.tried - sort.judged, sort.tried);
    phrases.push_back(sort.name + share + " (" + describe(sort.reason) + ")");
  }
  if (account.pairs.reached < account.pairs.planned)
    phrases.push_back(describe_gaps(account.pairs));
  for (const auto& [source, repeated] : account.extent.loops) {
    if (!repeated)
      phrases.push_back("a second turn of the loop at " + source.substr(source.rfind('/') + 1));
  }
  for (const auto& [axis, passed] : account.extent.axes) {
    if (!passed) phrases.push_back("a second block on " + axis);
  }
  if (account.shadow_full) phrases.emplace_back("races in cases that outgrew the shadow memory");
  const auto [queries, guards, newest_code] = account.other_gpus;
  std::vector<std::string> signs;
  if (queries) signs.emplace_back("asks for the GPU's capability or properties");
  if (guards) signs.emplace_back("tests __CUDA_ARCH__");
  if (newest_code > properties_of(kDefaultGpu).architecture)
    signs.push_back(fmt::format("has code for sm_{}", newest_code));
  if (!signs.empty()) phrases.push_back("other GPUs (it " + listed(signs) + ")");
  phrases.insert(phrases.end(), account.left_out.begin(), account.left_out.end());
  return phrases;
}

Json sizes_json(const NamedSizes& sizes) {
  Json json = Json::object();
  for (const auto& [name, value] : sizes) json[name] = value;
  return json;
}

constexpr size_t kMaxEntries = size_t{1} << 16U;
constexpr int64_t kMaxCases = int64_t{1} << 53;

NamedSizes read_sizes(const JsonReader& json) {
  NamedSizes sizes;
  for (const auto& [name, value] : json.fields(kMaxEntries))
    sizes.emplace_back(name, value.integer(0, kMaxCases));
  return sizes;
}

Json facets_json(const std::vector<Facet>& facets) {
  Json json = Json::object();
  for (const Facet& facet : facets) {
    Json& entry = json[facet.name] = {{"tried", facet.tried}, {"judged", facet.judged}};
    if (facet.reason) entry["reason"] = describe(facet.reason);
    if (facet.absent) entry["absent"] = true;
  }
  return json;
}

std::vector<Facet> read_facets(const JsonReader& json) {
  std::vector<Facet> facets;
  for (const auto& [name, entry] : json.fields(kMaxEntries)) {
    facets.push_back({name, entry["tried"].integer(0, kMaxCases),
                      entry["judged"].integer(0, kMaxCases),
                      entry.has("reason") ? reason_from(entry["reason"].text()) : Reason{},
                      entry.has("absent")});
  }
  return facets;
}

std::vector<std::string> read_texts(const JsonReader& json) {
  std::vector<std::string> texts;
  for (const JsonReader& item : json.items(kMaxEntries)) texts.push_back(item.text());
  return texts;
}

Json pairs_json(const PairCount& pairs) {
  Json json{{"planned", pairs.planned}, {"at_full_size", pairs.reached}};
  for (const auto& [level, count, partners] : pairs.gaps)
    json["unreached"].push_back({{"level", level}, {"pairs", count}, {"with", partners}});
  return json;
}

PairCount read_pairs(const JsonReader& json) {
  PairCount pairs{json["planned"].integer(0, kMaxCases),
                  json["at_full_size"].integer(0, kMaxCases)};
  if (!json.has("unreached")) return pairs;
  for (const JsonReader& entry : json["unreached"].items(kMaxEntries)) {
    const Gap& gap = pairs.gaps.emplace_back(Gap{
        entry["level"].text(), entry["pairs"].integer(0, kMaxCases), read_texts(entry["with"])});
    entry["with"].require(gap.count == 0 || !gap.partners.empty(), "a level");
  }
  return pairs;
}

std::map<std::string, bool> read_flags(const JsonReader& json) {
  std::map<std::string, bool> flags;
  for (const auto& [name, value] : json.fields(kMaxEntries)) flags[name] = value.boolean();
  return flags;
}

}  // namespace

std::vector<Detail> describe_account(const Account& account) {
  if (judged_dtypes(account).empty()) return {};
  return {{"sizes", describe_sizes(account)},
          {"judged", describe_results(account)},
          {"sees", describe_sight(account)},
          {"kernels", describe_kernels(account)},
          {"not tried", join(not_tried(account), "; ")}};
}

Json account_json(const Account& account) {
  Json json{{"sizes", sizes_json(account.largest)},
            {"together", sizes_json(account.together)},
            {"launched", sizes_json(account.launched)},
            {"judged", account.results},
            {"dtypes", judged_dtypes(account)},
            {"sees", Json::object()},
            {"sees_by_result", account.sees},
            {"not_tried", not_tried(account)},
            {"facets", facets_json(account.facets)},
            {"sorts", facets_json(account.sorts)},
            {"loops", account.extent.loops},
            {"grid_axes", account.extent.axes},
            {"sweep", pairs_json(account.pairs)},
            {"other_gpus",
             {{"queries", account.other_gpus.queries},
              {"guards", account.other_gpus.guards},
              {"newest_code", account.other_gpus.newest_code}}},
            {"shadow_full", account.shadow_full},
            {"left_out", account.left_out},
            {"ended_as_asked", account.ended_as_asked}};
  if (account.knows_kernels) json["kernels"] = account.kernels;
  for (const auto& [dtype, results] : account.sees) json["sees"][dtype] = coarsest(results);
  return json;
}

Account read_account(const JsonReader& json) {
  Account account{.kept = true,
                  .largest = read_sizes(json["sizes"]),
                  .together = read_sizes(json["together"]),
                  .launched = read_sizes(json["launched"]),
                  .results = read_texts(json["judged"]),
                  .knows_kernels = json.has("kernels"),
                  .extent = {read_flags(json["loops"]), read_flags(json["grid_axes"])},
                  .pairs = read_pairs(json["sweep"]),
                  .left_out = read_texts(json["left_out"]),
                  .ended_as_asked = json["ended_as_asked"].boolean()};
  if (json.has("other_gpus")) {
    const JsonReader signs = json["other_gpus"];
    account.other_gpus = {signs["queries"].boolean(), signs["guards"].boolean(),
                          static_cast<int>(signs["newest_code"].integer(0, INT32_MAX))};
    account.shadow_full = json["shadow_full"].boolean();
  }
  if (account.knows_kernels) account.kernels = read_texts(json["kernels"]);
  for (const auto& [dtype, results] : json["sees_by_result"].fields(kMaxEntries)) {
    for (const auto& [name, sees] : results.fields(kMaxEntries))
      account.sees[dtype][name] = sees.number();
  }
  account.facets = read_facets(json["facets"]);
  if (json.has("sorts")) account.sorts = read_facets(json["sorts"]);
  return account;
}

}  // namespace fusecheck
