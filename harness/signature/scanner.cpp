#include "harness/signature/scanner.h"

#include <algorithm>
#include <cctype>

#include "harness/common/error.h"

namespace fusecheck {
namespace {

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(text) {
  if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  advance();
}

bool Scanner::digit_at(size_t place) const {
  return place < text_.size() && std::isdigit(static_cast<unsigned char>(text_[place])) != 0;
}

Token::Form Scanner::scan_number() {
  const auto skip_digits = [&] {
    while (digit_at(end_)) ++end_;
  };
  skip_digits();
  const size_t integer_end = end_;
  if (text_.substr(end_).starts_with('.') && !text_.substr(end_).starts_with("..")) {
    ++end_;
    skip_digits();
  }
  if (end_ + 1 < text_.size() && (text_[end_] == 'e' || text_[end_] == 'E')) {
    const size_t digits = end_ + (text_[end_ + 1] == '-' || text_[end_ + 1] == '+' ? 2 : 1);
    if (digit_at(digits)) end_ = digits;
    skip_digits();
  }
  return end_ == integer_end ? Token::Form::integer : Token::Form::floating;
}

void Scanner::skip_space_and_comments() {
  while (true) {
    end_ = std::min(text_.find_first_not_of(" \t\r\n", end_), text_.size());
    if (!text_.substr(end_).starts_with('#')) return;
    end_ = text_.find_first_of("\r\n", end_);
  }
}

void Scanner::advance() {
  previous_end_ = end_;
  skip_space_and_comments();
  const size_t start = end_;
  const std::string_view rest = text_.substr(start);
  Token::Form form = Token::Form::symbol;
  if (rest.empty()) {
    form = Token::Form::end;
  } else if (digit_at(start) || (rest[0] == '.' && digit_at(start + 1))) {
    form = scan_number();
  } else if (is_name_character(rest[0])) {
    form = Token::Form::name;
    while (end_ < text_.size() && is_name_character(text_[end_])) ++end_;
  } else if (rest[0] == '"' || rest[0] == '\'') {
    form = Token::Form::string;
    const size_t close = rest.find(rest[0], 1);
    if (close == std::string_view::npos) fail_at(start, "this string does not end");
    end_ += close + 1;
  } else {
    size_t length = 1;
    for (const std::string_view symbol : {"..", "...", "<=", ">=", "==", "!="}) {
      if (rest.starts_with(symbol)) length = symbol.size();
    }
    end_ += length;
  }
  token_ = {form, text_.substr(start, end_ - start), start};
}

Token Scanner::next() {
  const Token token = token_;
  advance();
  return token;
}

bool Scanner::accept(std::string_view text) {
  if (token_.text != text) return false;
  advance();
  return true;
}

void Scanner::expect(std::string_view text) {
  if (!accept(text)) fail("expected '" + std::string(text) + "'");
}

Scanner Scanner::rewound_to(size_t place) const {
  Scanner copy = *this;
  copy.end_ = place;
  copy.advance();
  return copy;
}

std::string Scanner::text_from(size_t place) const {
  return std::string(text_.substr(place, previous_end_ - place));
}

void Scanner::fail_at(size_t place, const std::string& problem) const {
  constexpr size_t reach = 200;
  const size_t line_start = place == 0 ? 0 : text_.rfind('\n', place - 1) + 1;
  const size_t start = std::max(line_start, place - std::min(place, reach));
  const size_t end = std::min({text_.find_first_of("\r\n", place), text_.size(), place + reach});
  std::string line(text_.substr(start, end - start));
  std::ranges::replace(line, '\t', ' ');
  throw InputError("bad signature, at column " + std::to_string(place - line_start + 1) + ": " +
                   problem + "\n  " + line + "\n  " + std::string(place - start, ' ') + "^");
}

}  // namespace fusecheck
