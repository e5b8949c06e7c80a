// The kinds of finding. docs/findings.md says what each means.
#pragma once

#include <array>
#include <cstdint>

namespace fusecheck {

// clang-format off
enum class Kind : uint8_t {
  output, gradient, metadata, mutation, bounds, misaligned, uninitialized, race, sync,
  nondeterministic, stream, launch, rejected, unvalidated, crash, hang, fallback,
};

constexpr auto names_of(Kind /*tag*/) {
  return std::array{
      "output", "gradient", "metadata", "mutation", "bounds", "misaligned", "uninitialized", "race",
      "sync", "nondeterministic", "stream", "launch", "rejected", "unvalidated", "crash", "hang",
      "fallback"};
}
// clang-format on

constexpr bool is_numeric(Kind kind) {
  return kind == Kind::output || kind == Kind::gradient || kind == Kind::nondeterministic;
}

}  // namespace fusecheck
