#include "reports/places.h"

#include <charconv>
#include <filesystem>

namespace fusecheck {
namespace {

// From "a.cuh:7, from b.cu:9" or "a.cu:7 (name); b.cu:9 (other)".
void add_places(const Detail& detail, std::vector<SourcePlace>& places) {
  const std::string& text = detail.text;
  size_t start = 0;
  for (size_t colon = text.find(':'); colon != std::string::npos;
       colon = text.find(':', colon + 1)) {
    int64_t line = 0;
    const auto [end, error] = std::from_chars(&text[colon + 1], text.data() + text.size(), line);
    if (error != std::errc() || line < 1 || colon <= start ||
        (*end != '\0' && *end != ',' && *end != ' '))
      continue;
    places.push_back({detail.label, text.substr(start, colon - start), line});
    const std::string_view separator = *end == ',' ? ", from " : "; ";
    start = text.find(separator, colon);
    if (start == std::string::npos) return;
    start += separator.size();
  }
}

}  // namespace

std::vector<SourcePlace> places_of(const Finding& finding) {
  std::vector<SourcePlace> places;
  for (const char* label : {"source", "other", "kernel"}) {
    for (const Detail& detail : finding.symptom.details) {
      if (detail.label == label) add_places(detail, places);
    }
  }
  return places;
}

std::string shown_path(const std::string& file) {
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative =
      path.lexically_relative(std::filesystem::current_path(ignored));
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

}  // namespace fusecheck
