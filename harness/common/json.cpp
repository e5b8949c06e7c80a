#include "harness/common/json.h"

#include <iconv.h>

#include <cmath>
#include <set>

namespace fusecheck {
namespace {

constexpr size_t kMaxDepth = 16;
constexpr size_t kMaxFields = 1024;

// JSON starts with an ASCII character, so a zero in the first two bytes also means UTF-16.
std::string as_utf8(std::string_view text) {
  const bool little = text.starts_with("\xff\xfe") || (text.size() > 1 && text[1] == '\0');
  const bool big = text.starts_with("\xfe\xff") || text.starts_with('\0');
  std::string input(text);
  if (little == big) return input;
  std::string output(2 * input.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  size_t from_left = input.size();
  size_t to_left = output.size();
  iconv_t converter = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE");
  if (reinterpret_cast<intptr_t>(converter) == -1) throw InputError("save it as UTF-8");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left != 0) throw InputError("it is neither UTF-8 nor UTF-16");
  output.resize(output.size() - to_left);
  return output;
}

std::string compact(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Checks the limits before any value is built. The parser's own callback could do so too, but takes
// quadratic time on a list of objects.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser is a template
class LimitCheck : public nlohmann::detail::json_sax_acceptor<Json> {
 public:
  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string& name) {
    if (!keys_.back().insert(name).second)
      throw InputError("the key " + compact(name).substr(0, 60) + " stands twice");
    if (keys_.back().size() > kMaxFields) throw InputError("an object has more than 1024 fields");
    return true;
  }

 private:
  bool open() {
    if (keys_.size() == kMaxDepth) throw InputError("it nests more than 16 levels deep");
    keys_.emplace_back();
    return true;
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;  // of each open list or object
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

void JsonReader::fail(const std::string& problem) const {
  throw InputError(path_.empty() ? problem : path_ + ": " + problem);
}

void JsonReader::require(bool condition, const std::string& expected) const {
  if (!condition) fail("expected " + expected);
}

bool JsonReader::has(const std::string& key) const {
  require(json_.is_object(), "an object");
  return json_.contains(key) && !json_[key].is_null();
}

JsonReader JsonReader::operator[](const std::string& key) const {
  if (!has(key)) fail("\"" + key + "\" is missing");
  return JsonReader(json_[key], path_.empty() ? key : path_ + "." + key);
}

void JsonReader::allow_only(std::initializer_list<std::string_view> keys) const {
  require(json_.is_object(), "an object");
  for (const auto& item : json_.items()) {
    if (!contains(keys, item.key())) fail("unknown field " + compact(item.key().substr(0, 60)));
  }
}

std::vector<JsonReader> JsonReader::items(size_t most) const {
  if (!json_.is_array() || json_.size() > most)
    fail("expected a list of at most " + std::to_string(most));
  std::vector<JsonReader> readers;
  for (const Json& item : json_) {
    readers.emplace_back(item, path_ + "[" + std::to_string(readers.size()) + "]");
  }
  return readers;
}

std::vector<std::pair<std::string, JsonReader>> JsonReader::fields(size_t most) const {
  if (!json_.is_object() || json_.size() > most) {
    fail("expected an object with at most " + std::to_string(most) + " fields");
  }
  std::vector<std::pair<std::string, JsonReader>> readers;
  for (const auto& item : json_.items()) {
    readers.emplace_back(item.key(), JsonReader(item.value(), path_ + "." + item.key()));
  }
  return readers;
}

bool JsonReader::boolean() const {
  require(json_.is_boolean(), "true or false");
  return json_.get<bool>();
}

// The bounds lie within ±2^53, where a double is exact.
int64_t JsonReader::integer(int64_t low, int64_t high) const {
  const double value = json_.is_number() ? json_.get<double>() : std::nan("");
  if (value != std::floor(value) || value < static_cast<double>(low) ||
      value > static_cast<double>(high)) {
    fail("expected an integer from " + std::to_string(low) + " to " + std::to_string(high));
  }
  return static_cast<int64_t>(value);
}

double JsonReader::number() const {
  require(json_.is_number(), "a number");
  return json_.get<double>();
}

std::string JsonReader::text() const {
  require(json_.is_string(), "a string");
  return json_.get<std::string>();
}

Json parse_json(std::string_view text) {
  const std::string utf8 = as_utf8(text);
  try {
    LimitCheck check;
    Json::sax_parse(utf8, &check, Json::input_format_t::json, true, /*ignore_comments=*/true);
    return Json::parse(utf8, nullptr, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // starts with the library's own error number
    throw InputError("it is not valid JSON: " +
                     std::string(message.substr(message.find("] ") + 2, 200)));
  }
}

Json parse_versioned(std::string_view text, const std::string& what, const std::string& body,
                     int64_t newest) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) throw InputError("it is empty");
  Json json = parse_json(text);
  const JsonReader root(json);
  if (!json.is_object() || !root.has("format") || !root.has(body)) {
    throw InputError("it is not " + what + R"(, which has the fields "format" and ")" + body + '"');
  }
  if (const int64_t format = root["format"].integer(1, INT32_MAX); format > newest) {
    throw InputError("it has format " + std::to_string(format) +
                     ", and this fusecheck reads up to format " + std::to_string(newest));
  }
  return json;
}

std::string write_json(const Json& json, bool readable) {
  return readable ? json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : compact(json);
}

}  // namespace fusecheck
