#include "harness/emulator/instructions/updates.h"

#include <algorithm>

#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

template <class T>
T update_integer(T old, T b, T c, Mode mode) {
  switch (static_cast<Update>(mode.variant)) {
    case Update::add: return static_cast<T>(to_word(old) + to_word(b));
    case Update::min: return std::min(old, b);
    case Update::max: return std::max(old, b);
    case Update::bit_and: return old & b;
    case Update::bit_or: return old | b;
    case Update::bit_xor: return old ^ b;
    case Update::exch: return b;
    case Update::cas: return old == b ? c : old;
    case Update::inc: return old >= b ? 0 : static_cast<T>(to_word(old) + 1);
    case Update::dec: return old == 0 || old > b ? b : static_cast<T>(to_word(old) - 1);
  }
  return old;
}

template <class T>
T add_float(T old, T b, T /*unused*/, Mode mode) {
  return finished(flushed(old, mode) + flushed(b, mode), mode);
}

template <class T>
T update_halves(T old, T b, T /*unused*/, Mode mode) {
  const auto update = static_cast<Update>(mode.variant);
  uint32_t result = 0;
  for (uint32_t at = 0; at < 8 * sizeof(T); at += 16) {
    const double x = unpack_half(old >> at, mode);
    const double y = unpack_half(b >> at, mode);
    const double chosen = update == Update::min ? extreme<false>(x, y) : extreme<true>(x, y);
    result |= pack_half(update == Update::add ? x + y : chosen, mode) << at;
  }
  return static_cast<T>(result);
}

template <class T, T (*Combine)(T, T, T, Mode)>
uint64_t update_cell(std::byte* cell, uint64_t b, uint64_t c, Mode mode) {
  std::array<T, 3> values{};
  std::memcpy(values.data(), cell, sizeof(T));
  std::memcpy(&values[1], &b, sizeof(T));
  std::memcpy(&values[2], &c, sizeof(T));
  const T updated = Combine(values[0], values[1], values[2], mode);
  std::memcpy(cell, &updated, sizeof(T));
  return to_word(values[0]);
}

template <class Signed>
UpdateFunction integer_update(Type type) {
  using Unsigned = std::make_unsigned_t<Signed>;
  return is_signed(type) ? update_cell<Signed, update_integer<Signed>>
                         : update_cell<Unsigned, update_integer<Unsigned>>;
}

}  // namespace

Update take_update(Decoder& decoder) {
  const int position =
      decoder.take_one_of({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  if (position < 0) decoder.reject();
  decoder.take("noftz");
  decoder.mode.variant = static_cast<uint8_t>(position);
  decoder.mode.atomic = decoder.mode.strong = true;
  return static_cast<Update>(position);
}

UpdateFunction update_function(Type type, Mode& mode) {
  const auto update = static_cast<Update>(mode.variant);
  if (size_of(type) == 1) return nullptr;
  if (is_integer(type)) {
    if (size_of(type) == 2) return integer_update<int16_t>(type);
    return size_of(type) == 4 ? integer_update<int32_t>(type) : integer_update<int64_t>(type);
  }
  if (update > (is_half(type) ? Update::max : Update::add)) return nullptr;
  mode.bfloat = is_bfloat(type);
  mode.flush = type == Type::f32 && mode.space != Space::shared && mode.space != Space::cluster;
  if (type == Type::f32) return update_cell<float, add_float<float>>;
  if (type == Type::f64) return update_cell<double, add_float<double>>;
  return is_pair(type) ? update_cell<uint32_t, update_halves<uint32_t>>
                       : update_cell<uint16_t, update_halves<uint16_t>>;
}

}  // namespace fusecheck::emulator
