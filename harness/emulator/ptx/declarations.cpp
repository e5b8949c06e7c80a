#include "harness/emulator/ptx/declarations.h"

#include <bit>
#include <cctype>
#include <charconv>

namespace fusecheck::emulator::ptx {
namespace {

using Kind = Operand::Kind;

constexpr int kMaxNesting = 8;
constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 30U;

Operand parse_number(Lexer& lexer) {
  const bool negative = lexer.accept("-");
  const std::string_view token = lexer.peek();
  Operand number;
  if (token.starts_with("0f") || token.starts_with("0F")) {
    number.kind = Kind::float32;
    number.bits = lexer.integer() ^ (negative ? uint64_t{1} << 31U : 0);
  } else if (token.starts_with("0d") || token.starts_with("0D")) {
    number.kind = Kind::float64;
    number.bits = lexer.integer() ^ (negative ? uint64_t{1} << 63U : 0);
  } else if (token.find('.') != std::string_view::npos) {
    std::string digits(lexer.next());
    if (digits.ends_with('e') || digits.ends_with('E')) {
      digits += lexer.next();  // the exponent's sign is a token of its own
      digits += lexer.next();
    }
    double value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
      lexer.fail("expected a number");
    }
    number.kind = Kind::float64;
    number.bits = std::bit_cast<uint64_t>(negative ? -value : value);
  } else {
    number.bits = negative ? 0 - lexer.integer() : lexer.integer();
  }
  return number;
}

Operand parse_list(Lexer& lexer, std::string_view close, int depth) {
  Operand list{.kind = Kind::list};
  if (lexer.accept(close)) return list;
  do {
    list.items.push_back(parse_operand(lexer, depth + 1));
  } while (lexer.accept(","));
  lexer.expect(close);
  return list;
}

Operand parse_name(Lexer& lexer) {
  Operand symbol{.kind = Kind::symbol, .negated = lexer.accept("!")};
  symbol.name = lexer.next();
  if (symbol.name == "generic" && lexer.accept("(")) {
    symbol.name = lexer.next();
    lexer.expect(")");
  }
  if (lexer.accept("+") || lexer.peek() == "-") symbol.bits = parse_number(lexer).bits;
  return symbol;
}

void flatten(Operand operand, std::vector<Operand>& into) {
  if (operand.kind != Kind::list) {
    into.push_back(std::move(operand));
    return;
  }
  for (Operand& item : operand.items) flatten(std::move(item), into);
}

}  // namespace

Operand parse_operand(Lexer& lexer, int depth) {
  if (depth > kMaxNesting) lexer.fail("operands nest too deeply");
  if (lexer.accept("{")) return parse_list(lexer, "}", depth);
  if (lexer.accept("(")) return parse_list(lexer, ")", depth);
  if (lexer.accept("[")) {
    Operand address = parse_list(lexer, "]", depth);
    if (address.items.empty()) lexer.fail("an address is empty");
    address.kind = Kind::address;
    if (address.items[0].kind == Kind::symbol) std::swap(address.bits, address.items[0].bits);
    return address;
  }
  if (lexer.done()) lexer.fail("the text ends early");
  const char first = lexer.peek()[0];
  if (first == '-' || std::isdigit(static_cast<unsigned char>(first)) != 0) {
    return parse_number(lexer);
  }
  Operand symbol = parse_name(lexer);
  if (!lexer.accept("|")) return symbol;
  return {.kind = Kind::list, .items = {std::move(symbol), parse_name(lexer)}};
}

bool starts_variable(std::string_view token) {
  return token.starts_with('.') && space_named(token.substr(1)).has_value();
}

Variable parse_variable(Lexer& lexer) {
  Variable variable;
  const std::optional<Space> space = space_named(lexer.next().substr(1));
  if (!space) lexer.fail("expected a state space");
  variable.space = *space;
  uint64_t count = 1;
  bool is_pointer = false;  // what follows `.ptr` describes the pointee
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next().substr(1);
    is_pointer = is_pointer || word.starts_with("ptr");
    if (word.ends_with("align")) {
      const uint64_t alignment = lexer.integer();
      if (!std::has_single_bit(alignment) || alignment > 4096) lexer.fail("a bad alignment");
      if (!is_pointer) variable.alignment = alignment;
    } else if (word == "v2" || word == "v4") {
      count = word == "v2" ? 2 : 4;
    } else if (word == "attribute") {
      lexer.skip_past(")");
    } else if (const std::optional<Type> type = type_named(word)) {
      variable.type = *type;
    }
  }
  variable.name = lexer.next();
  variable.bytes = count * size_of(variable.type);
  variable.alignment = std::max(variable.alignment, variable.bytes);
  while (lexer.accept("[")) {
    variable.bytes *= lexer.peek() == "]" ? 0 : std::min(lexer.integer(), kMaxVariableBytes + 1);
    if (variable.bytes > kMaxVariableBytes) lexer.fail("a variable is larger than 1 GiB");
    lexer.expect("]");
  }
  if (lexer.accept("=")) flatten(parse_operand(lexer), variable.initial);
  variable.bytes = std::max(variable.bytes, variable.initial.size() * size_of(variable.type));
  return variable;
}

}  // namespace fusecheck::emulator::ptx
