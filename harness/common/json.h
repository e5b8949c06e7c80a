// Reads and writes JSON that people edit: every error names the field and what was expected.
#pragma once

#include <nlohmann/json.hpp>

#include "harness/common/error.h"
#include "harness/common/names.h"

namespace fusecheck {

using Json = nlohmann::ordered_json;

class JsonReader {
 public:
  explicit JsonReader(const Json& json, std::string path = "")
      : json_(json), path_(std::move(path)) {}

  const Json& json() const { return json_; }
  [[noreturn]] void fail(const std::string& problem) const;
  void require(bool condition, const std::string& expected) const;

  bool has(const std::string& key) const;
  JsonReader operator[](const std::string& key) const;
  // A misspelt optional field would otherwise be ignored in silence.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  std::vector<JsonReader> items(size_t most) const;
  std::vector<std::pair<std::string, JsonReader>> fields(size_t most) const;

  bool boolean() const;
  int64_t integer(int64_t low, int64_t high) const;
  double number() const;
  std::string text() const;

  template <NamedEnum Enum>
  Enum choice() const {
    const std::optional<Enum> value = from_name<Enum>(text());
    if (!value) fail("expected one of " + join(names_of(Enum{})));
    return *value;
  }

 private:
  const Json& json_;
  std::string path_;
};

// Takes UTF-8 or UTF-16, with or without a byte order mark. Throws an InputError for broken JSON,
// for a key that stands twice, and for nesting deeper than 16.
Json parse_json(std::string_view text);

// The same for one of our own files, which has a "format" up to `newest` and the field `body`.
// `what` names it in errors: "a baseline".
Json parse_versioned(std::string_view text, const std::string& what, const std::string& body,
                     int64_t newest);

// Never throws: bytes that are not UTF-8 are replaced. With `readable`, it is indented.
std::string write_json(const Json& json, bool readable);

}  // namespace fusecheck
