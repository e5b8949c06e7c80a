#include "harness/signature/expression_parser.h"

#include <algorithm>
#include <charconv>

#include "harness/common/names.h"

namespace fusecheck {
namespace {

using Form = Expression::Form;
using Relation = Limit::Relation;

constexpr int kMaxNesting = 16;

std::optional<Relation> take_relation(Scanner& scanner) {
  constexpr std::array symbols{"<", "<=", "==", "!=", ">=", ">"};
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (scanner.accept(symbols[i])) return static_cast<Relation>(i);
  }
  return std::nullopt;
}

template <class T>
T read_number(Scanner& scanner) {
  const std::string_view text = scanner.peek().text;
  T value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    scanner.fail("this number is out of range");
  }
  scanner.next();
  return value;
}

}  // namespace

int64_t ExpressionParser::integer() {
  const size_t place = scanner_.peek().place;
  const auto value = read_number<int64_t>(scanner_);
  if (value > int64_t{1} << 53) scanner_.fail_at(place, "integers are limited to 2^53");
  return value;
}

Expression ExpressionParser::factor() {
  const Token token = scanner_.peek();
  if (token.form == Token::Form::integer) return number_expression(integer());
  if (token.text == "(" || token.text == "-") {
    if (++depth_ > kMaxNesting) scanner_.fail("expressions nest at most 16 deep");
    const bool negative = scanner_.next().text == "-";
    Expression inner =
        negative ? combine(Form::subtract, number_expression(0), factor()) : expression();
    if (!negative) scanner_.expect(")");
    --depth_;
    return inner;
  }
  if (token.form != Token::Form::name || token.text == "where") {
    scanner_.fail("expected a size: a name or an integer");
  }
  if (!contains(size_names_, token.text)) {
    if (names_closed_) scanner_.fail("no parameter has a size of this name");
    if (size_names_.size() == kMaxSizeNames) scanner_.fail("a signature has at most 32 size names");
    size_names_.emplace_back(token.text);
  }
  scanner_.next();
  return {.form = Form::size,
          .value = std::ranges::find(size_names_, token.text) - size_names_.begin()};
}

Expression ExpressionParser::product() {
  Expression left = factor();
  while (scanner_.peek().text == "*" || scanner_.peek().text == "%") {
    const Form form = scanner_.next().text == "*" ? Form::multiply : Form::remainder;
    left = combine(form, std::move(left), factor());
  }
  if (scanner_.peek().text == "/") {
    scanner_.fail("sizes cannot be divided: name the smaller one, and multiply it");
  }
  return left;
}

Expression ExpressionParser::expression() {
  const size_t place = scanner_.peek().place;
  Expression left = product();
  while (scanner_.peek().text == "+" || scanner_.peek().text == "-") {
    const Form form = scanner_.next().text == "+" ? Form::add : Form::subtract;
    left = combine(form, std::move(left), product());
  }
  left.text = scanner_.text_from(place);
  return left;
}

Scalar ExpressionParser::scalar() {
  const bool negative = scanner_.accept("-");
  const Token token = scanner_.peek();
  if (token.form == Token::Form::integer) return negative ? -integer() : integer();
  if (token.form == Token::Form::floating)
    return read_number<double>(scanner_) * (negative ? -1 : 1);
  const std::string word = lower_case(token.text);
  if (!negative && token.form == Token::Form::name && (word == "torch" || dtype_named(word))) {
    if (scanner_.accept("torch")) scanner_.expect(".");
    const std::string_view name = scanner_.peek().text;
    const std::optional<Dtype> dtype = name == "float" ? Dtype::float32 : dtype_named(name);
    if (!dtype) scanner_.fail("expected a dtype: " + join(names_of(Dtype{})));
    scanner_.next();
    return *dtype;
  }
  if (negative ||
      (token.form != Token::Form::string && word != "none" && word != "true" && word != "false")) {
    scanner_.fail("expected a number, a quoted string, a dtype, true, false or None");
  }
  scanner_.next();
  if (token.form == Token::Form::string)
    return std::string(token.text.substr(1, token.text.size() - 2));
  return word == "none" ? Scalar() : Scalar(word == "true");
}

Bound ExpressionParser::bound() {
  Scanner ahead = scanner_;
  ahead.accept("-");
  if (ahead.peek().form == Token::Form::floating) return {.number = std::get<double>(scalar())};
  return {.expression = expression()};
}

ValueRange ExpressionParser::range() {
  ValueRange range{.kind = DomainKind::range, .low = bound()};
  scanner_.expect("..");
  range.high = bound();
  return range;
}

std::vector<Limit> ExpressionParser::limits() {
  const size_t place = scanner_.peek().place;
  Expression left = expression();
  if (scanner_.accept("in")) {
    if (!scanner_.accept("{")) {
      Expression low = expression();
      scanner_.expect("..");
      return {{left, Relation::at_least, {std::move(low)}, place},
              {left, Relation::less, {expression()}, place}};
    }
    Limit limit{std::move(left), Relation::one_of, {}, place};
    do {
      limit.right.push_back(expression());
    } while (scanner_.accept(",") && scanner_.peek().text != "}");
    scanner_.expect("}");
    return {limit};
  }
  std::vector<Limit> chain;
  while (const std::optional<Relation> relation = take_relation(scanner_)) {
    chain.push_back({left, *relation, {expression()}, place});
    left = chain.back().right[0];
  }
  if (chain.empty()) scanner_.fail("expected one of <, <=, ==, !=, >=, > or in");
  return chain;
}

}  // namespace fusecheck
