// Splits a signature into tokens, and reports errors with a caret.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fusecheck {

struct Token {
  enum class Form : uint8_t { end, name, integer, floating, string, symbol };
  Form form = Form::end;
  std::string_view text;
  size_t place = 0;
};

class Scanner {
 public:
  explicit Scanner(std::string_view text);

  const Token& peek() const { return token_; }
  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  // A copy whose next token is the one at `place`.
  Scanner rewound_to(size_t place) const;

  // What has been read since `place`.
  std::string text_from(size_t place) const;

  [[noreturn]] void fail(const std::string& problem) const { fail_at(token_.place, problem); }
  [[noreturn]] void fail_at(size_t place, const std::string& problem) const;

 private:
  void advance();
  void skip_space_and_comments();
  Token::Form scan_number();
  bool digit_at(size_t place) const;

  std::string_view text_;
  Token token_;
  size_t end_ = 0;
  size_t previous_end_ = 0;
};

}  // namespace fusecheck
