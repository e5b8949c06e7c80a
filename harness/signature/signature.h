// A target's parameters and the limits on their sizes. docs/signatures.md describes the language.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/numbers/dtype.h"

namespace fusecheck {

// A value for each size name, in the signature's order. The leading dimensions may follow.
using Sizes = std::vector<int64_t>;

constexpr int64_t kMaxSize = int64_t{1} << 20;
constexpr size_t kMaxLeading = 3;
constexpr size_t kMaxRank = 12;
constexpr size_t kMaxListLength = 4;
constexpr size_t kMaxSizeNames = 32;

struct Expression {
  enum class Form : uint8_t { number, size, add, subtract, multiply, remainder };
  Form form = Form::number;
  int64_t value = 0;  // the number, or the size's index
  std::vector<Expression> operands;
  std::string text;

  // Saturates instead of overflowing.
  int64_t evaluate(const Sizes& sizes) const;
  bool mentions(size_t size) const;
  // Whether it is that size, or that size times others.
  bool is_multiple_of(size_t size) const;
};

Expression number_expression(int64_t value);
Expression combine(Expression::Form form, Expression left, Expression right);

struct Limit {
  enum class Relation : uint8_t { less, at_most, equal, unequal, at_least, greater, one_of };
  Expression left;
  Relation relation = Relation::at_least;
  std::vector<Expression> right;  // several only for one_of
  size_t place = 0;               // in the signature's text

  bool holds(const Sizes& sizes) const;
  bool mentions(size_t size) const;
};

using Scalar = std::variant<std::monostate, bool, int64_t, double, std::string, Dtype>;
std::string describe(const Scalar& scalar);
// Of a dtype, or of a string that is its name.
std::optional<Dtype> dtype_in(const Scalar& scalar);

enum class DomainKind : uint8_t { real, range, distinct, offsets };
constexpr auto names_of(DomainKind /*tag*/) {
  return std::array{"real", "range", "distinct", "offsets"};
}

// One end of a range: a floating number, or an expression.
struct Bound {
  Expression expression;
  std::optional<double> number;

  double evaluate(const Sizes& sizes) const;
};

struct ValueRange {
  DomainKind kind = DomainKind::real;
  Bound low;
  Bound high;  // excluded, except as the last of `offsets`
  std::optional<int64_t> sentinel;
};

enum class Role : uint8_t { input, inout, out, consumed };

// What callers guarantee about an argument's layout.
struct Promise {
  bool contiguous = false;
  bool last_contiguous = false;
  int64_t alignment = 0;  // of its address and its rows' addresses, in bytes
  bool operator==(const Promise&) const = default;
};

// A tensor's place in a list. It is present while the list is long enough.
struct ListElement {
  std::string name;   // the list's
  size_t length = 0;  // the size that says how long the list is
  size_t element = 0;
};

struct TensorParameter {
  std::string name;
  bool has_leading = false;
  std::vector<Expression> dimensions;
  bool optional = false;
  bool constant = false;
  Role role = Role::input;
  std::vector<std::optional<Dtype>> dtypes;  // an empty entry stands for the case's dtype
  ValueRange range;
  Promise promise;
  std::optional<ListElement> list;

  bool wants_gradient() const {
    return !constant && (role == Role::input || role == Role::consumed);
  }
};

// One of `choices`, or a value of `range`, or `formula`.
struct ScalarParameter {
  std::string name;
  std::vector<Scalar> choices;
  ValueRange range;
  std::optional<Expression> formula;

  bool is_floating_range() const { return range.low.number || range.high.number; }
};

struct Position {
  bool is_tensor = false;
  size_t index = 0;  // into `tensors` or `scalars`; for a list, that of its first element
  bool by_keyword = false;
};

struct Signature {
  std::string text;
  std::vector<std::string> size_names;
  std::vector<TensorParameter> tensors;
  std::vector<ScalarParameter> scalars;
  std::vector<Position> call_order;
  std::vector<Limit> limits;  // written and implied
  Sizes simplest;             // small, valid, and with no tensor empty

  bool has_leading() const;
};

// Throws an InputError that shows a caret under the place. `narrowest` is the size in bytes of the
// narrowest dtype that a case may have.
Signature parse_signature(const std::string& text, int64_t narrowest = 2);

}  // namespace fusecheck
