#include "harness/findings/symptom.h"

#include <charconv>

namespace fusecheck {

void add_places(std::vector<Place>& places, Place::Part part, const std::string& notation) {
  size_t start = 0;
  for (size_t colon = notation.find(':'); colon != std::string::npos;
       colon = notation.find(':', colon + 1)) {
    int64_t line = 0;
    const auto [end, error] =
        std::from_chars(&notation[colon + 1], notation.data() + notation.size(), line);
    if (error != std::errc() || line < 1 || colon <= start ||
        (*end != '\0' && *end != ',' && *end != ' '))
      continue;
    places.push_back({part, notation.substr(start, colon - start), line});
    const std::string_view separator = *end == ',' ? ", from " : "; ";
    start = notation.find(separator, colon);
    if (start == std::string::npos) return;
    start += separator.size();
  }
}

std::optional<Deviation> Symptom::steady() const {
  const auto* values = std::get_if<WrongValues>(&evidence);
  return values != nullptr ? values->steady : std::nullopt;
}

std::vector<std::string> subjects_of(const Symptom& symptom) {
  const Evidence& evidence = symptom.evidence;
  if (!symptom.tensors.empty() || std::holds_alternative<Quoted>(evidence) ||
      std::holds_alternative<SanitizerReport>(evidence))
    return symptom.tensors;
  if (std::holds_alternative<BadOutput>(evidence)) return {"the number of outputs"};
  if (std::holds_alternative<LateInputs>(evidence)) return {"the kernel"};
  if (std::holds_alternative<BadReplay>(evidence)) return {"graph"};
  return {names_of(Phase{})[static_cast<size_t>(symptom.phase)]};
}

}  // namespace fusecheck
