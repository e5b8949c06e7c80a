// PTX's types and state spaces.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fusecheck::emulator {

// clang-format off
enum class Type : uint8_t {
  b8, b16, b32, b64, u8, u16, u32, u64, s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, f32, f64, pred,
  b128,  // only of a register, which holds two of 64 bits
};
// clang-format on

struct TypeInfo {
  std::string_view name;
  uint32_t bytes;
};

// clang-format off
inline constexpr std::array<TypeInfo, 20> kTypes{{
    {"b8", 1}, {"b16", 2}, {"b32", 4}, {"b64", 8},
    {"u8", 1}, {"u16", 2}, {"u32", 4}, {"u64", 8},
    {"s8", 1}, {"s16", 2}, {"s32", 4}, {"s64", 8},
    {"f16", 2}, {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"f32", 4}, {"f64", 8}, {"pred", 1},
    {"b128", 16},
}};
// clang-format on

constexpr uint32_t size_of(Type type) { return kTypes[static_cast<size_t>(type)].bytes; }
constexpr bool is_integer(Type type) { return type <= Type::s64; }
constexpr bool is_signed(Type type) { return type >= Type::s8 && type <= Type::s64; }
constexpr bool is_half(Type type) { return type >= Type::f16 && type <= Type::bf16x2; }
constexpr bool is_pair(Type type) { return type == Type::f16x2 || type == Type::bf16x2; }
constexpr bool is_bfloat(Type type) { return type == Type::bf16 || type == Type::bf16x2; }

constexpr std::optional<Type> type_named(std::string_view name) {
  for (size_t i = 0; i < static_cast<size_t>(Type::b128); ++i) {
    if (kTypes[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

// `cluster` is the shared memory of any block of the cluster.
enum class Space : uint8_t { generic, global, constant, shared, local, param, cluster };

constexpr std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::global;
  if (name == "const") return Space::constant;
  if (name == "shared" || name == "shared::cta") return Space::shared;
  if (name == "shared::cluster") return Space::cluster;
  if (name == "local") return Space::local;
  if (name == "param" || name == "param::entry" || name == "param::func") return Space::param;
  return std::nullopt;
}

}  // namespace fusecheck::emulator
