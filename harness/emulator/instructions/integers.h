// Integer helpers that wrap as the hardware does.
#pragma once

#include <cstdint>
#include <type_traits>

namespace fusecheck::emulator {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

// Holds the full product of two Ts.
template <class T>
using Wider =
    std::conditional_t<std::is_signed_v<T>,
                       std::conditional_t<sizeof(T) == 2, int32_t,
                                          std::conditional_t<sizeof(T) == 4, int64_t, Int128>>,
                       std::conditional_t<sizeof(T) == 2, uint32_t,
                                          std::conditional_t<sizeof(T) == 4, uint64_t, Uint128>>>;

template <class T>
T high_product(T a, T b) {
  return static_cast<T>((static_cast<Wider<T>>(a) * b) >> kBits<T>);
}

}  // namespace fusecheck::emulator
