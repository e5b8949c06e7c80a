// Splits PTX text into words, strings and punctuation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fusecheck::emulator::ptx {

// A word keeps its dots, so `ld.global.f32`, `%tid.x` and `1.5` are one token each.
class Lexer {
 public:
  explicit Lexer(std::string_view text, size_t position = 0);

  std::string_view peek() const { return token_; }
  std::string_view next();
  bool done() const { return token_.empty(); }
  bool accept(std::string_view token);
  void expect(std::string_view token);
  uint64_t integer();
  size_t position() const { return start_; }

  // For the directives that end with their line and not with a semicolon.
  void skip_line();
  void skip_past(std::string_view token);
  // Skips from the current `{` to just after its `}`.
  void skip_block();

  [[noreturn]] void fail(const std::string& problem) const;

 private:
  void skip_space();
  void advance();

  std::string_view text_;
  std::string_view token_;
  size_t start_ = 0;
  size_t end_ = 0;
};

}  // namespace fusecheck::emulator::ptx
