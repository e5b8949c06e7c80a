// The names of enumerators, as files, options and messages spell them.
#pragma once

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>

namespace fusecheck {

// An enumeration takes part by declaring `names_of(Enum)`, which returns its names in order.
template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

template <NamedEnum Enum>
std::string name_of(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// Letter case does not matter.
template <NamedEnum Enum>
std::optional<Enum> from_name(std::string_view name) {
  const auto names = names_of(Enum{});
  const auto found = std::ranges::find(names, lower_case(name));
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

template <class Range>
std::string join(const Range& parts, std::string_view separator = ", ") {
  std::string text;
  for (const auto& part : parts) {
    if (&part != &*std::begin(parts)) text += separator;
    text += part;
  }
  return text;
}

template <class Range, class T>
bool contains(const Range& range, const T& value) {
  return std::ranges::find(range, value) != std::end(range);
}

inline bool mentions_any(const std::string& text, std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(
      phrases, [&](const char* phrase) { return text.find(phrase) != std::string::npos; });
}

}  // namespace fusecheck
