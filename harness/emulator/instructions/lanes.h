// Turns a function of one lane's values into a handler that runs a whole warp in vector loops.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include "harness/emulator/instructions/vectors.h"
#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

inline constexpr auto kLaneBits = [] {
  std::array<Mask, kWarpSize> bits{};
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

constexpr bool has_lane(Mask mask, uint32_t lane) { return (mask & kLaneBits[lane]) != 0; }

template <class F>
void for_each_lane(Mask mask, F visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<uint32_t>(std::countr_zero(mask)));
}

// How a T is kept in a register. The emulator is built with -fno-strict-aliasing, since a register
// file of 32-bit words also holds 64-bit ones.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
using Values = std::array<Word<T>, kWarpSize>;

template <class T>
Word<T> to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Word<T>>(value);
  } else {
    return static_cast<Word<T>>(value);  // narrow signed values are sign-extended
  }
}

template <class T>
Word<T>* words(Warp& warp, Slot slot) {
  return reinterpret_cast<Word<T>*>(warp.registers.data() + slot);
}

// One register, read as T. A bool reads a predicate.
template <class T>
class Lanes {
 public:
  Lanes(Warp& warp, Slot slot) : words_(words<T>(warp, slot)) {}

  T operator[](uint32_t lane) const {
    if constexpr (std::is_same_v<T, bool>) {
      return has_lane(*words_, lane);
    } else if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<T>(words_[lane]);
    } else {
      return static_cast<T>(words_[lane]);
    }
  }

  // Stale bits in inactive lanes are often subnormal as floats, which processors are slow at.
  T zero_outside(Mask active, uint32_t lane) const {
    if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<T>(words_[lane] & (0 - static_cast<uint32_t>(has_lane(active, lane))));
    } else {
      return (*this)[lane];
    }
  }

 private:
  const Word<T>* words_;
};

inline void write_predicate(Warp& warp, Slot slot, Mask value) {
  Mask& predicate = warp.registers[slot];
  predicate = (predicate & ~warp.active) | (value & warp.active);
}

// Writes the active lanes of a register.
template <class T>
void write_lanes(Warp& warp, Slot slot, const Values<T>& values) {
  const Mask active = warp.active;
  Word<T>* destination = words<T>(warp, slot);
  if constexpr (std::is_same_v<T, bool>) {
    Mask value = 0;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) value |= (0 - values[lane]) & kLaneBits[lane];
    write_predicate(warp, slot, value);
  } else if (sizeof(T) == 8 && active == kAllLanes) {  // otherwise a branch costs more than a mask
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) destination[lane] = values[lane];
  } else {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const Word<T> keep = 0 - static_cast<Word<T>>(has_lane(active, lane));
      destination[lane] = (values[lane] & keep) | (destination[lane] & ~keep);
    }
  }
}

template <class F, class... Arguments>
void run_portable(Arguments... arguments) {
  F{}(arguments...);
}

#ifndef FUSECHECK_PORTABLE
template <class F, class... Arguments>
[[gnu::target("avx2,fma,bmi2"), gnu::flatten]] void run_avx2(Arguments... arguments) {
  F{}(arguments...);
}

template <class F, class... Arguments>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma,bmi2"), gnu::flatten]] void run_avx512(
    Arguments... arguments) {
  F{}(arguments...);
}
#endif

// The stateless function F, compiled for the widest vectors that this processor has.
template <class F, class... Arguments>
auto vectorised() -> void (*)(Arguments...) {
#ifndef FUSECHECK_PORTABLE
  if (widest_vectors() == Vectors::avx512) return &run_avx512<F, Arguments...>;
  if (widest_vectors() == Vectors::avx2) return &run_avx2<F, Arguments...>;
#endif
  return &run_portable<F, Arguments...>;
}

template <class F>
Handler handler(F /*stateless*/) {
  return vectorised<F, Warp&, const Instruction&>();
}

template <class F, bool EveryLane, class Result, class... Sources>
struct Lanewise {
  void operator()(Warp& warp, const Instruction& instruction) const {
    run(warp, instruction, std::index_sequence_for<Sources...>{});
  }

  template <size_t... I>
  static void run(Warp& warp, const Instruction& instruction, std::index_sequence<I...> /*order*/) {
    const std::tuple sources{Lanes<Sources>(warp, instruction.operands[I + 1])...};
    const Mode mode = instruction.mode;
    const Mask active = warp.active;
    const auto compute = [&](uint32_t lane) {
      if constexpr (std::is_invocable_v<F, Sources...>) {
        return to_word(
            static_cast<Result>(F{}(std::get<I>(sources).zero_outside(active, lane)...)));
      } else {
        return to_word(
            static_cast<Result>(F{}(std::get<I>(sources).zero_outside(active, lane)..., mode)));
      }
    };
    Values<Result> values;
    if constexpr (EveryLane) {
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) values[lane] = compute(lane);
    } else {
      values = {};
      for_each_lane(warp.active, [&](uint32_t lane) { values[lane] = compute(lane); });
    }
    write_lanes<Result>(warp, instruction.operands[0], values);
  }
};

// operands[0] = f(operands[1], ...), with the Mode as a last argument if f takes one. It is
// computed for inactive lanes too, so it must be cheap and safe on any bits.
template <class Result, class... Sources, class F>
Handler lanewise(F /*stateless*/) {
  return handler(Lanewise<F, true, Result, Sources...>{});
}

// The same for functions that do not vectorise: only active lanes are computed.
template <class Result, class... Sources, class F>
Handler lane_by_lane(F /*stateless*/) {
  return &run_portable<Lanewise<F, false, Result, Sources...>, Warp&, const Instruction&>;
}

}  // namespace fusecheck::emulator
