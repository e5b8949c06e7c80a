// What `fusecheck selftest` expects of each specimen. The harness itself never reads this.
#pragma once

#include <array>
#include <string_view>

namespace kernels {

struct Specimen {
  std::string_view name;
  std::string_view kind;
  std::string_view trigger;  // what the finding's summary or needs must say
};

inline constexpr std::array kSpecimens = std::to_array<Specimen>({
    {"rope/zero-stride-grad", "gradient", "has stride 0 in"},
    {"rope/mutates-input", "mutation", "forward overwrites"},
    {"rope/constant-tail-grad", "gradient", "Tail ≥ 1"},
    {"rope/sharded-table-slice", "output", "Shards ≥ 2"},
    {"attention/size1-stride-check", "rejected", "B = 1"},
    {"norm_linear/gain-sized-by-output", "bounds", "In > Out"},
});

}  // namespace kernels
