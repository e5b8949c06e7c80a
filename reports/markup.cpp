#include "reports/markup.h"

#include "harness/common/json.h"

namespace fusecheck {

std::string escaped(const std::string& text) {
  constexpr const char* replacement = "\xef\xbf\xbd";
  // The JSON writer replaces whatever is not UTF-8.
  std::string valid = Json::parse(write_json(text, false)).get<std::string>();
  for (const char* forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (size_t at = 0; (at = valid.find(forbidden, at)) != std::string::npos;)
      valid.replace(at, 3, replacement);
  }
  std::string result;
  for (const char c : valid) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      case '\n':
      case '\t': result += c; break;
      default: result += static_cast<unsigned char>(c) < 0x20 ? replacement : std::string(1, c);
    }
  }
  return result;
}

}  // namespace fusecheck
