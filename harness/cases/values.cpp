// An element's value depends on its index and not on the shape, so it survives shrinking. Only
// exactly rounded arithmetic is used, since libm differs between machines.
#include "harness/cases/values.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <unordered_map>

#include "harness/cases/layout.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

// The random bits behind one element.
struct Draw {
  uint64_t tensor = 0;
  uint64_t row = 0;
  uint64_t element = 0;
  int64_t row_index = 0;  // in the second-last dimension
  int64_t column = 0;
  int64_t width = 1;  // of the row
  bool dominant = false;
};

// The sum of four uniform numbers: close to a standard normal, within ±3.47.
double bell(uint64_t bits) {
  const auto sum = static_cast<double>((bits & 0xffffU) + ((bits >> 16U) & 0xffffU) +
                                       ((bits >> 32U) & 0xffffU) + (bits >> 48U));
  return (sum - 131070) / 37837;
}

double real_value(const Values& values, const Draw& draw) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (values.family) {
    case Family::normal: break;
    case Family::ones: return 1;
    case Family::zeros: return 0;
    case Family::constant: return bell(draw.tensor);
    case Family::small_integers: return static_cast<double>(draw.element % 7) - 3;
    case Family::ties: return bell(mix(draw.tensor, draw.element % 3));
    case Family::ramp: return static_cast<double>(draw.column % 64 + draw.row_index % 64) / 16 - 1;
    case Family::zero_rows: return draw.row % 2 == 0 ? 0 : bell(draw.element);
    case Family::dominant: return bell(draw.element) + (draw.dominant ? 24 : 0);
    case Family::heavy_tails:
      return bell(draw.element) / std::sqrt(unit_interval(mix(draw.element)) + 0x1p-12);
    case Family::outliers:
      return bell(draw.element) * (mix(draw.tensor, draw.column) % 16 == 0 ? 48 : 1);
    case Family::peaked:
      if (!draw.dominant) break;
      // The others' mass is near the row's width, whose logarithm this begins with.
      return 0.7 * static_cast<double>(std::bit_width(static_cast<uint64_t>(draw.width))) - 2 +
             7 * unit_interval(draw.row);
    case Family::non_finite:
      if (draw.row % 8 != 0 && mix(draw.element) % 16 != 0) break;
      return std::array{std::numeric_limits<double>::quiet_NaN(), infinity,
                        -infinity}[mix(draw.row) % 3];
  }
  return bell(draw.element);
}

// Where in its range a bounded value lies, from 0 to just below 1.
double fraction(const Values& values, const Draw& draw, double width) {
  constexpr double top = 1 - 0x1p-53;
  switch (values.family) {
    case Family::ones: return top;
    case Family::zeros: return 0;
    case Family::constant: return unit_interval(draw.tensor);
    case Family::small_integers: return draw.element % 2 == 0 ? 0 : top;
    case Family::ties: return unit_interval(mix(draw.tensor, draw.element % 3));
    case Family::ramp:
      // Positions for integers, and a triangle for masks.
      if (width == 2) return draw.column <= draw.row_index ? top : 0;
      return std::fmod(static_cast<double>(draw.column) + 0.5, width) / width;
    case Family::zero_rows: return std::array{0.0, top, unit_interval(draw.element)}[draw.row % 3];
    case Family::dominant: return draw.dominant ? top : unit_interval(draw.element) / 8;
    default: return unit_interval(draw.element);
  }
}

bool is_sentinel(const Draw& draw) {
  constexpr std::array<uint64_t, 8> in_eight{0, 1, 1, 2, 2, 4, 4, 8};
  return mix(draw.element, 1) % 8 < in_eight[mix(draw.tensor, 1) % 8];
}

class Builder {
 public:
  Builder(const TensorCase& tensor, const std::vector<TensorCase>& tensors)
      : tensor_(tensor),
        domain_(tensor.domain),
        limits_(limits_of(tensor.dtype)),
        groups_(tensor.shape.size(), 1) {
    for (const Trait& trait : tensor.traits) {
      if (trait.kind == TraitKind::repeated && applies(trait, tensor.shape)) {
        groups_[tensor.shape.size() + trait.dim] = trait.amount;
      }
    }
    for (size_t axis = 0; axis < groups_.size(); ++axis) {
      if (tensor.layout.strides[axis] == 0)
        groups_[axis] = std::max<int64_t>(tensor.shape[axis], 1);
    }
    if (tensor.values.dominant_at) {
      const TensorCase& indices = tensors[*tensor.values.dominant_at];
      places_ = build_elements(indices, tensors);
      place_dtype_ = indices.dtype;
    }
    if (domain_.kind == DomainKind::offsets) cut_offsets();
  }

  void write(const Shape& index, std::byte* to) {
    if (index.empty() || index.back() == 0) start_row(index);
    const int64_t column = index.empty() ? 0 : index.back() / groups_.back();
    if (!is_packed(tensor_.dtype)) return write_number(draw_column(column), to);
    std::array<double, 2> pair{};
    for (const int64_t half : {0, 1}) {
      write_number(draw_column(2 * column + half), to);
      pair[half] = load_number(to, tensor_.dtype);
    }
    store_pair(pair[0], pair[1], to);
  }

 private:
  void write_number(const Draw& draw, std::byte* to) {
    ++written_;
    if (domain_.sentinel && is_sentinel(draw)) {
      store_number(static_cast<double>(*domain_.sentinel), tensor_.dtype, to);
    } else if (domain_.kind == DomainKind::real) {
      double value = real_value(tensor_.values, draw);
      if (std::isfinite(value)) {
        value = (value + static_cast<double>(tensor_.values.shift)) *
                power_of_two(static_cast<int>(tensor_.values.scale));
        // A dtype with no sign takes the magnitude.
        value = std::clamp(limits_.lowest > 0 ? std::fabs(value) : value, limits_.lowest,
                           limits_.largest);
      }
      store_number(value, tensor_.dtype, to);
    } else if (is_floating(tensor_.dtype)) {
      store_within_range(draw, to);
    } else {
      store_number(integer(draw), tensor_.dtype, to);
    }
  }

  void start_row(const Shape& index) {
    draw_.tensor = mix(tensor_.values.seed);
    uint64_t row = 0;
    int64_t row_number = 0;
    for (size_t axis = 0; axis + 1 < index.size(); ++axis) {
      draw_.row_index = index[axis] / groups_[axis];
      row += mix(index.size() - 1 - axis) * static_cast<uint64_t>(draw_.row_index);
      row_number = row_number * tensor_.shape[axis] + draw_.row_index;
    }
    draw_.row = mix(draw_.tensor ^ row);
    if (index.empty()) return;
    draw_.width = tensor_.shape.back();
    dominant_place_ = static_cast<double>(draw_.row % static_cast<uint64_t>(tensor_.shape.back()));
    if (const size_t at = row_number * size_of(place_dtype_); at < places_.size()) {
      dominant_place_ = load_number(&places_[at], place_dtype_);
    }
  }

  const Draw& draw_column(int64_t column) {
    draw_.column = column;
    draw_.element = mix(draw_.row + static_cast<uint64_t>(column));
    draw_.dominant = dominant_place_ == static_cast<double>(column);
    return draw_;
  }

  void store_within_range(const Draw& draw, std::byte* to) const {
    const double high = std::min(std::nextafter(domain_.high, domain_.low), limits_.largest);
    const double low = std::min(std::max(domain_.low, limits_.lowest), high);
    const double value = std::min(low + (high - low) * fraction(tensor_.values, draw, 16), high);
    store_number(value, tensor_.dtype, to);
    const double stored = load_number(to, tensor_.dtype);
    if (stored < low) store_number(value, tensor_.dtype, to, Rounding::up);
    if (stored > high) store_number(value, tensor_.dtype, to, Rounding::down);
  }

  double integer(const Draw& draw) {
    if (domain_.kind == DomainKind::offsets) return offsets_[written_ - 1];
    const double width = domain_.high - domain_.low;
    if (domain_.kind == DomainKind::range) {
      return domain_.low +
             std::min(std::floor(fraction(tensor_.values, draw, width) * width), width - 1);
    }
    // A Fisher-Yates shuffle that stores only the entries that have moved.
    const uint64_t next = taken_++;
    const uint64_t left = std::max<uint64_t>(static_cast<uint64_t>(width), next + 1) - next;
    const uint64_t pick = next + (tensor_.values.family == Family::ramp ? 0 : draw.element % left);
    const auto entry = [&](uint64_t at) { return moved_.try_emplace(at, at).first->second; };
    const uint64_t value = entry(pick);
    const uint64_t displaced = entry(next);
    moved_[pick] = displaced;
    return domain_.low + static_cast<double>(value);
  }

  void cut_offsets() {
    const int64_t count = element_count(tensor_.shape);
    start_row({});
    for (int64_t i = 0; i < count; ++i) {
      double share = fraction(tensor_.values, draw_column(i), 16);
      if (tensor_.values.family == Family::ramp)
        share = static_cast<double>(i) / static_cast<double>(count);
      offsets_.push_back(std::min(std::floor(share * (domain_.high + 1)), domain_.high));
    }
    if (offsets_.empty()) return;
    offsets_.front() = 0;
    offsets_.back() = domain_.high;
    std::ranges::sort(offsets_);
  }

  const TensorCase& tensor_;
  const Domain& domain_;
  Limits limits_;
  Shape groups_;  // how many neighbours share a value, in each dimension
  Draw draw_;
  double dominant_place_ = -1;
  Elements places_;
  Dtype place_dtype_ = Dtype::int64;
  std::vector<double> offsets_;
  std::unordered_map<uint64_t, uint64_t> moved_;
  uint64_t taken_ = 0;
  size_t written_ = 0;
};

}  // namespace

Elements build_elements(const TensorCase& tensor, const std::vector<TensorCase>& tensors) {
  if (has_trait(tensor, TraitKind::aliased) && tensor.layout.shares) {
    return build_elements(tensors[*tensor.layout.shares], tensors);
  }
  const int64_t bytes = size_of(tensor.dtype);
  Elements elements(element_count(tensor.shape) * bytes);
  if (tensor.values.family == Family::zeros && tensor.values.shift == 0 &&
      tensor.domain.kind == DomainKind::real)
    return elements;
  Builder builder(tensor, tensors);
  std::byte* next = elements.data();
  // Only custom strides can overlap in ways that the builder does not know of.
  const bool custom = has_trait(tensor, TraitKind::custom);
  std::unordered_map<int64_t, const std::byte*> first_at;
  for_each_element(tensor.shape, tensor.layout, [&](const Shape& index, int64_t position) {
    builder.write(index, next);
    if (custom) std::memmove(next, first_at.try_emplace(position, next).first->second, bytes);
    next += bytes;
  });
  return elements;
}

}  // namespace fusecheck
