#include "reports/mutation.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/common/json.h"
#include "reports/terminal.h"

namespace fusecheck {

std::string render_mutation(const MutationRecord& record) {
  const auto count = [&](Fate fate) {
    return std::ranges::count_if(record.mutants, [&](const Mutant& mutant) {
      return mutant.fate == fate && !mutant.is_equivalent();
    });
  };
  std::string text =
      fmt::format("{}   {} of {} mutants caught   {} possible, {} cases\n", printable(record.name),
                  count(Fate::caught), record.mutants.size(), record.sites, record.cases);
  if (record.failing > 0)
    text +=
        fmt::format("  {} cases fail with no fault planted, and are left out\n", record.failing);
  if (const auto equivalent = std::ranges::count_if(record.mutants, &Mutant::is_equivalent))
    text += fmt::format("  {} are equivalent to the kernel, whatever the input\n", equivalent);
  for (const auto& [fate, words] :
       {std::pair(Fate::changed, "change results, within what rounding explains"),
        {Fate::identical, "change no bit of any result"},
        {Fate::unreached, "are in code that no case reaches"}}) {
    if (count(fate) > 0) text += fmt::format("  {} {}\n", count(fate), words);
    std::vector<std::string> lines;
    for (const Mutant& mutant : record.mutants) {
      if (mutant.fate != fate || mutant.is_equivalent()) continue;
      const Planted& place = mutant.place;
      lines.push_back(printable(fmt::format("    {} ({})   {}, at {}", place.source, place.kernel,
                                            name_of(mutant.plant), place.instruction)));
    }
    std::ranges::sort(lines);
    for (const std::string& line : lines) text += line + "\n";
  }
  return text;
}

std::string render_mutation_json(std::span<const MutationRecord> records, uint64_t seed) {
  Json json{{"format", 1}, {"device", "emulator"}, {"seed", seed}, {"targets", Json::array()}};
  for (const MutationRecord& record : records) {
    Json mutants = Json::array();
    for (const Mutant& mutant : record.mutants) {
      mutants.push_back({{"fault", name_of(mutant.plant)},
                         {"fate", name_of(mutant.fate)},
                         {"kernel", mutant.place.kernel},
                         {"source", mutant.place.source},
                         {"instruction", mutant.place.instruction},
                         {"cases", mutant.cases}});
      if (mutant.fate == Fate::caught) mutants.back()["kind"] = name_of(mutant.kind);
      if (mutant.is_equivalent()) mutants.back()["equivalent"] = mutant.place.equivalent;
    }
    json["targets"].push_back({{"name", record.name},
                               {"cases", record.cases},
                               {"failing_cases", record.failing},
                               {"possible", record.sites},
                               {"mutants", mutants}});
  }
  return write_json(json, true);
}

}  // namespace fusecheck
