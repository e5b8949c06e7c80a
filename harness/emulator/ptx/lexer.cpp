#include "harness/emulator/ptx/lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "harness/emulator/fault.h"

namespace fusecheck::emulator::ptx {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

}  // namespace

Lexer::Lexer(std::string_view text, size_t position) : text_(text), end_(position) { advance(); }

void Lexer::skip_space() {
  while (end_ < text_.size()) {
    const std::string_view rest = text_.substr(end_);
    if (std::isspace(static_cast<unsigned char>(rest[0])) != 0) {
      ++end_;
    } else if (rest.starts_with("//")) {
      end_ = std::min(text_.find('\n', end_), text_.size());
    } else if (rest.starts_with("/*")) {
      const size_t close = text_.find("*/", end_ + 2);
      end_ = close == std::string_view::npos ? text_.size() : close + 2;
    } else {
      return;
    }
  }
}

void Lexer::advance() {
  skip_space();
  start_ = end_;
  if (end_ < text_.size() && text_[end_] == '"') {
    const size_t close = text_.find('"', end_ + 1);
    if (close == std::string_view::npos) fail("a string does not end");
    end_ = close + 1;
  } else {
    while (end_ < text_.size()) {
      if (is_word_character(text_[end_])) {
        ++end_;
      } else if (text_.substr(end_).starts_with("::")) {
        end_ += 2;
      } else {
        break;
      }
    }
    if (end_ == start_ && end_ < text_.size()) ++end_;
  }
  token_ = text_.substr(start_, end_ - start_);
}

std::string_view Lexer::next() {
  if (done()) fail("the text ends early");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail("expected '" + std::string(token) + "'");
}

uint64_t Lexer::integer() {
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.size() > 1 && digits[0] == '0' ? 8 : 10;
  if (base == 8 && std::isalpha(static_cast<unsigned char>(digits[1])) != 0) {
    base = digits[1] == 'b' || digits[1] == 'B' ? 2 : 16;
    digits.remove_prefix(2);
  }
  uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc() || end != digits.data() + digits.size()) fail("expected an integer");
  advance();
  return value;
}

void Lexer::skip_line() {
  end_ = std::min(text_.find('\n', start_), text_.size());
  advance();
}

void Lexer::skip_past(std::string_view token) {
  while (next() != token) {
  }
}

void Lexer::skip_block() {
  expect("{");
  for (size_t depth = 1; depth > 0;) {
    const std::string_view token = next();
    if (token == "{") ++depth;
    if (token == "}") --depth;
  }
}

void Lexer::fail(const std::string& problem) const {
  const auto line = std::ranges::count(text_.substr(0, start_), '\n') + 1;
  unsupported("PTX line " + std::to_string(line) + ": " + problem + ", at '" +
              std::string(token_.substr(0, 40)) + "'");
}

}  // namespace fusecheck::emulator::ptx
