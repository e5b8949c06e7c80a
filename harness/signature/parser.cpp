// Reads a signature's parameters, and adds the limits that they imply.
#include <bit>
#include <set>

#include "harness/common/names.h"
#include "harness/signature/bare_words.h"
#include "harness/signature/expression_parser.h"
#include "harness/signature/lists.h"
#include "harness/signature/solver.h"

namespace fusecheck {
namespace {

using Form = Expression::Form;
using Relation = Limit::Relation;

constexpr size_t kMaxLength = 4096;
constexpr size_t kMaxParameters = 64;
constexpr int64_t kMaxAlignment = 256;  // of the allocations themselves
constexpr std::array kQualifiers{"const",      "inout",           "out",     "consumed",
                                 "contiguous", "last_contiguous", "aligned", "list"};

Expression size_expression(size_t size) {
  return {.form = Form::size, .value = static_cast<int64_t>(size)};
}

// Whether a written limit asks for zero by name, as `E >= 0` and `E in {0, 4}` do.
bool allows_zero(const Limit& limit, size_t size, size_t size_count) {
  const auto is_size = [&](const Expression& side) {
    return side.form == Form::size && side.mentions(size);
  };
  for (size_t other = 0; other < size_count; ++other) {
    if (other != size && limit.mentions(other)) return false;
  }
  const Relation relation = limit.relation;
  const bool from_below = is_size(limit.left)
                              ? relation >= Relation::at_least || relation == Relation::equal
                              : is_size(limit.right[0]) && relation <= Relation::equal;
  return from_below && limit.holds(Sizes(size_count, 0));
}

class Parser {
 public:
  Parser(const std::string& text, int64_t narrowest)
      : signature_{.text = text}, scanner_(text), narrowest_(narrowest) {
    if (text.size() > kMaxLength) scanner_.fail_at(kMaxLength - 8, "longer than 4096 bytes");
  }

  Signature parse() && {
    do {
      if (!signature_.call_order.empty() && at_clause_end()) break;  // a trailing comma
      if (!by_keyword_ && scanner_.accept("*")) {
        by_keyword_ = true;
        scanner_.expect(",");
      }
      parameter();
    } while (scanner_.accept(","));
    expressions_.close_names();
    if (scanner_.accept("where")) {
      do {
        for (Limit& limit : expressions_.limits()) signature_.limits.push_back(std::move(limit));
      } while (scanner_.accept(",") && !at_clause_end());
    }
    if (scanner_.peek().form != Token::Form::end) scanner_.fail("expected ',' or the end");
    reject_misread_words(signature_, bare_words_, scanner_);
    expand();
    solve();
    return std::move(signature_);
  }

 private:
  bool at_clause_end() const {
    return scanner_.peek().form == Token::Form::end || scanner_.peek().text == "where";
  }

  void parameter() {
    if (scanner_.peek().form != Token::Form::name) scanner_.fail("expected a parameter's name");
    if (contains(names_, scanner_.peek().text)) scanner_.fail("two parameters have this name");
    if (names_.size() == kMaxParameters) scanner_.fail("a signature has at most 64 parameters");
    const std::string name(scanner_.next().text);
    names_.push_back(name);
    if (scanner_.accept("[")) {
      signature_.call_order.push_back({true, signature_.tensors.size(), by_keyword_});
      signature_.tensors.push_back(tensor(name));
    } else {
      signature_.call_order.push_back({false, signature_.scalars.size(), by_keyword_});
      signature_.scalars.push_back(scalar(name));
    }
  }

  // A size may be called `half`, and then it is the size that is meant.
  bool names_a_dtype(const Token& token) const {
    return token.form == Token::Form::name && !contains(signature_.size_names, token.text) &&
           (token.text == "torch" || (dtype_named(token.text) && !is_in_later_shape(token.text)));
  }

  bool is_in_later_shape(std::string_view word) const {
    bool in_shape = false;
    for (Scanner ahead = scanner_; ahead.peek().form != Token::Form::end;) {
      const std::string_view text = ahead.next().text;
      if (text == "[" || text == "]") in_shape = text == "[";
      if (in_shape && text == word) return true;
    }
    return false;
  }

  ScalarParameter scalar(const std::string& name) {
    ScalarParameter scalar{.name = name};
    if (scanner_.accept("=")) {
      Scanner ahead = scanner_;
      ahead.accept("-");
      const Token first = ahead.peek();
      if (first.form == Token::Form::floating || first.form == Token::Form::string ||
          contains(std::array{"none", "true", "false"}, lower_case(first.text)) ||
          names_a_dtype(first)) {
        scalar.choices = {expressions_.scalar()};
      } else {
        scalar.formula = expressions_.expression();
        if (first.form == Token::Form::name && first.text != name &&
            (scalar.formula->form == Form::size || scalar.formula->text.ends_with(first.text)))
          bare_words_.push_back({first, BareWord::Use::value});
        if (scanner_.peek().text == ".") scanner_.fail_at(first.place, kNotAValue);
      }
    } else if (!scanner_.accept("in")) {
      scanner_.fail("expected '[' for a tensor, or 'in' or '=' for a scalar");
    } else if (scanner_.accept("{")) {
      do {
        scalar.choices.push_back(expressions_.scalar());
      } while (scanner_.accept(",") && scanner_.peek().text != "}");
      scanner_.expect("}");
    } else {
      scalar.range = range();
    }
    return scalar;
  }

  ValueRange range() {
    const size_t place = scanner_.peek().place;
    ValueRange range = expressions_.range();
    const bool floating = range.low.number || range.high.number;
    for (Scanner words(scanner_.rewound_to(place)); words.peek().place < scanner_.peek().place;) {
      if (const Token word = words.next(); word.form == Token::Form::name)
        bare_words_.push_back({word, floating ? BareWord::Use::real_bound : BareWord::Use::bound});
    }
    // With a floating bound, the other is compared with the nearest integer that keeps the order.
    const auto rounded = [](const Bound& bound, bool up) {
      if (!bound.number) return bound.expression;
      const double whole = up ? std::ceil(*bound.number) : std::floor(*bound.number);
      return number_expression(static_cast<int64_t>(std::clamp(whole, -0x1p53, 0x1p53)));
    };
    if (!range.low.number || !range.high.number) {
      implied_.push_back(
          {rounded(range.low, false), Relation::less, {rounded(range.high, true)}, place});
    } else if (*range.low.number >= *range.high.number) {
      scanner_.fail_at(place, "this range is empty");
    }
    return range;
  }

  void dimensions(TensorParameter& tensor) {
    tensor.has_leading = scanner_.accept("...");
    if (tensor.has_leading && scanner_.peek().text != "]") scanner_.expect(",");
    while (!scanner_.accept("]")) {
      const size_t place = scanner_.peek().place;
      if (scanner_.peek().text == "...") scanner_.fail("'...' comes first");
      if (tensor.dimensions.size() == kMaxRank - kMaxLeading) scanner_.fail("at most 9 dimensions");
      tensor.dimensions.push_back(expressions_.expression());
      dimensions_.push_back(
          {tensor.dimensions.back(), Relation::at_least, {number_expression(1)}, place});
      if (scanner_.peek().text != "]" && !scanner_.accept(","))
        scanner_.fail("expected ',' or ']'");
    }
  }

  std::optional<Dtype> dtype() {
    if (scanner_.accept("float")) return std::nullopt;
    if (scanner_.accept("torch")) scanner_.expect(".");
    const std::optional<Dtype> fixed =
        scanner_.peek().text == "float" ? Dtype::float32 : dtype_named(scanner_.peek().text);
    if (!fixed) {
      scanner_.fail("expected " + join(kQualifiers) + ", or a dtype: float, " +
                    join(names_of(Dtype{})));
    }
    scanner_.next();
    return fixed;
  }

  int64_t alignment() {
    const Token token = scanner_.peek();
    const int64_t bytes =
        token.form == Token::Form::integer ? std::get<int64_t>(expressions_.scalar()) : 0;
    if (bytes > kMaxAlignment || !std::has_single_bit(static_cast<uint64_t>(bytes)))
      scanner_.fail_at(token.place, "expected a number of bytes, a power of two up to 256");
    return bytes;
  }

  ListElement list_of(const TensorParameter& tensor) {
    scanner_.expect("of");
    const size_t place = scanner_.peek().place;
    const Expression length = expressions_.expression();
    if (length.form != Form::size)
      scanner_.fail_at(place, "expected the name of the list's length");
    if (tensor.optional) scanner_.fail_at(place, "a list cannot be optional; it may be empty");
    signature_.limits.push_back({length, Relation::at_least, {number_expression(0)}, place});
    implied_.push_back({length, Relation::at_most, {number_expression(kMaxListLength)}, place});
    dimensions_.push_back({length, Relation::at_least, {number_expression(1)}, place});
    return {tensor.name, static_cast<size_t>(length.value)};
  }

  // Rows with no gap between them are aligned only if their length is.
  void align_rows(const TensorParameter& tensor, size_t place) {
    if (!tensor.promise.contiguous || tensor.dimensions.empty() ||
        (tensor.dimensions.size() == 1 && !tensor.has_leading))
      return;
    for (const std::optional<Dtype> dtype : tensor.dtypes) {
      const int64_t elements = tensor.promise.alignment / (dtype ? size_of(*dtype) : narrowest_);
      if (elements < 2) continue;
      implied_.push_back(
          {combine(Form::remainder, tensor.dimensions.back(), number_expression(elements)),
           Relation::equal,
           {number_expression(0)},
           place});
    }
  }

  // Returns whether there was one.
  bool qualifier(TensorParameter& tensor) {
    constexpr std::array<std::string_view, 4> roles{"", "inout", "out", "consumed"};
    const Token token = scanner_.peek();
    if (token.form != Token::Form::name ||
        contains(std::array{"in", "distinct", "offsets", "where"}, token.text)) {
      return false;
    }
    if (scanner_.accept("const")) {
      tensor.constant = true;
    } else if (scanner_.accept("contiguous")) {
      tensor.promise.contiguous = true;
    } else if (scanner_.accept("last_contiguous")) {
      tensor.promise.last_contiguous = true;
    } else if (scanner_.accept("aligned")) {
      tensor.promise.alignment = alignment();
    } else if (scanner_.accept("list")) {
      tensor.list = list_of(tensor);
    } else if (contains(roles, token.text)) {
      if (tensor.role != Role::input)
        scanner_.fail("a tensor is only one of inout, out and consumed");
      tensor.role =
          static_cast<Role>(std::ranges::find(roles, scanner_.next().text) - roles.begin());
    } else {
      if (!tensor.dtypes.empty()) scanner_.fail("expected ','; several dtypes are joined by '|'");
      do {
        tensor.dtypes.push_back(dtype());
      } while (scanner_.accept("|"));
    }
    return true;
  }

  void values(TensorParameter& tensor) {
    const size_t place = scanner_.peek().place;
    if (scanner_.accept("offsets")) {
      if (tensor.has_leading || tensor.dimensions.size() != 1) {
        scanner_.fail_at(place, "offsets have one dimension");
      }
      scanner_.expect("to");
      tensor.range = {.kind = DomainKind::offsets, .high = {expressions_.expression()}};
      implied_.push_back({tensor.dimensions[0], Relation::at_least, {number_expression(2)}, place});
      implied_.push_back(
          {tensor.range.high.expression, Relation::at_least, {number_expression(0)}, place});
    } else if (scanner_.accept("distinct")) {
      scanner_.expect("in");
      if (tensor.has_leading) scanner_.fail_at(place, "distinct values cannot have '...'");
      tensor.range = range();
      tensor.range.kind = DomainKind::distinct;
      Expression end = number_expression(1);
      for (const Expression& size : tensor.dimensions) end = combine(Form::multiply, end, size);
      implied_.push_back({combine(Form::add, end, tensor.range.low.expression),
                          Relation::at_most,
                          {tensor.range.high.expression},
                          place});
    } else if (scanner_.accept("in")) {
      tensor.range = range();
    } else {
      return;
    }
    if (tensor.range.kind != DomainKind::offsets && scanner_.accept("or")) {
      const size_t at = scanner_.peek().place;
      const Scalar sentinel = expressions_.scalar();
      if (!std::holds_alternative<int64_t>(sentinel))
        scanner_.fail_at(at, "a sentinel is an integer");
      tensor.range.sentinel = std::get<int64_t>(sentinel);
    }
    for (const std::optional<Dtype> dtype : tensor.dtypes) check_range(tensor.range, dtype, place);
  }

  void check_range(const ValueRange& range, std::optional<Dtype> dtype, size_t place) {
    if (!dtype || is_floating(*dtype)) {
      if (range.kind != DomainKind::range) scanner_.fail_at(place, "this needs an integer dtype");
      return;
    }
    if (range.low.number || range.high.number) {
      scanner_.fail_at(place, "an integer tensor needs integer bounds");
    }
    const auto lowest = static_cast<int64_t>(limits_of(*dtype).lowest);
    const auto largest = static_cast<int64_t>(limits_of(*dtype).largest);
    if (range.sentinel && (*range.sentinel < lowest || *range.sentinel > largest)) {
      scanner_.fail_at(place, "the sentinel does not fit in " + name_of(*dtype));
    }
    implied_.push_back(
        {range.low.expression, Relation::at_least, {number_expression(lowest)}, place});
    implied_.push_back({range.high.expression,
                        Relation::at_most,
                        {number_expression(largest + (range.kind == DomainKind::offsets ? 0 : 1))},
                        place});
  }

  TensorParameter tensor(const std::string& name) {
    TensorParameter tensor{.name = name};
    const size_t place = scanner_.peek().place;
    dimensions(tensor);
    tensor.optional = scanner_.accept("?");
    if (scanner_.accept(":")) {
      if (!qualifier(tensor) && at_value_end()) scanner_.fail("expected a dtype or a role");
      while (qualifier(tensor)) {
      }
    }
    if (tensor.dtypes.empty()) tensor.dtypes.emplace_back();
    values(tensor);
    while (contains(kQualifiers, scanner_.peek().text)) qualifier(tensor);
    align_rows(tensor, place);
    return tensor;
  }

  bool at_value_end() const { return at_clause_end() || scanner_.peek().text == ","; }

  void expand() {
    expand_lists(signature_, std::array{&signature_.limits, &implied_, &dimensions_});
    std::set<std::string> sizes(signature_.size_names.begin(), signature_.size_names.end());
    std::set<std::string> tensors;
    for (const TensorParameter& tensor : signature_.tensors) tensors.insert(tensor.name);
    if (sizes.size() > kMaxSizeNames || tensors.size() > kMaxParameters)
      scanner_.fail_at(0, "with 4 elements in each list, there are over 32 sizes or 64 tensors");
    if (sizes.size() < signature_.size_names.size() || tensors.size() < signature_.tensors.size())
      scanner_.fail_at(0, "a name that ends in _0 to _3 clashes with an element of a list");
  }

  void solve() {
    const size_t count = signature_.size_names.size();
    std::vector<Limit> limits;
    std::vector<size_t> may_be_zero;
    for (size_t size = 0; size < count; ++size) {
      const bool zero = std::ranges::any_of(
          signature_.limits, [&](const Limit& limit) { return allows_zero(limit, size, count); });
      if (zero) may_be_zero.push_back(size);
      limits.push_back(
          {size_expression(size), Relation::at_least, {number_expression(zero ? 0 : 1)}});
    }
    std::ranges::copy(implied_, std::back_inserter(limits));
    for (Limit limit : dimensions_) {
      // A dimension may be empty only through a size that may be zero.
      if (std::ranges::any_of(may_be_zero, [&](size_t size) { return limit.mentions(size); }) ||
          limit.left.form == Form::number) {
        limit.right = {number_expression(0)};
      }
      limits.push_back(std::move(limit));
    }
    std::ranges::copy(signature_.limits, std::back_inserter(limits));
    signature_.limits = limits;

    if (const Limit* conflict = first_conflict(limits, count)) {
      scanner_.fail_at(conflict->place, "found no sizes up to 2^20 that satisfy this and the rest");
    }
    std::ranges::copy(dimensions_, std::back_inserter(limits));
    const std::optional<Sizes> filled = smallest_sizes(limits, count);
    signature_.simplest =
        filled ? *filled : smallest_sizes(signature_.limits, count).value_or(Sizes());
  }

  Signature signature_;
  Scanner scanner_;
  int64_t narrowest_;
  ExpressionParser expressions_{scanner_, signature_.size_names};
  std::vector<std::string> names_;
  std::vector<BareWord> bare_words_;
  std::vector<Limit> implied_;
  std::vector<Limit> dimensions_;  // that each is at least 1
  bool by_keyword_ = false;
};

}  // namespace

Signature parse_signature(const std::string& text, int64_t narrowest) {
  return Parser(text, narrowest).parse();
}

}  // namespace fusecheck
