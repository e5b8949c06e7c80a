// What `fusecheck selftest` expects of each specimen. The harness itself never reads this.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace kernels {

inline constexpr std::string_view kHidden = "hidden";  // a GPU seldom or never shows it

struct Specimen {
  std::string_view name;
  std::string_view kind;
  std::string_view trigger;   // what the finding's summary or needs must say
  std::string_view also{};    // another kind that it has in some cases
  int64_t elements = 64;      // at most, in the shrunk case's largest argument
  bool strict = false;        // it may be only a warning otherwise
  std::string_view on_gpu{};  // a further kind there
};

inline constexpr std::array kSpecimens = std::to_array<Specimen>({
    {"rope/zero-stride-grad", "gradient", "has stride 0 in"},
    {"rope/mutates-input", "mutation", "forward overwrites"},
    {"rope/constant-tail-grad", "gradient", "Tail ≥ 1"},
    {"rope/sharded-table-slice", "output", "Shards ≥ 2"},
    {"rope/one-table-for-batch", "output", "B ≥ 2"},
    {"qk_norm_rope/unwritten-rows", "uninitialized", "offset = -"},
    {.name = "qk_norm_rope/divergent-shuffle",
     .kind = "sync",
     .trigger = "Tail",
     .elements = 128,
     .on_gpu = "output"},
    {"attention/size1-stride-check", "rejected", "B = 1"},
    {.name = "attention/uneven-heads",
     .kind = "unvalidated",
     .trigger = "mis-sized q",
     .strict = true},
    {.name = "window_attention/masked-tile",
     .kind = "output",
     .trigger = "window",
     .elements = 256},
    {.name = "window_attention/divergent-barrier",
     .kind = "sync",
     .trigger = "forward",
     .on_gpu = kHidden},
    {.name = "window_attention/half-products",
     .kind = "output",
     .trigger = "float16",
     .also = "gradient",
     .elements = 256},
    {"window_attention/hidden-keys-overflow", "gradient", "float16"},
    {.name = "paged_decode/size1-head-stride",
     .kind = "bounds",
     .trigger = "whose size is 1",
     .also = "output"},
    {"paged_decode/unused-slots", "output", "Page"},
    {.name = "paged_decode/stale-counters",
     .kind = "uninitialized",
     .trigger = "call",
     .also = "output"},
    {"norm_linear/gain-sized-by-output", "bounds", "In > Out"},
    {"rms_norm/unaligned-vectors", "misaligned", "starts at element"},
    {.name = "rms_norm/low-precision-row-sum",
     .kind = "gradient",
     .trigger = "gradient of weight",
     .elements = 1 << 19,
     .strict = true},
    {"layer_norm/padded-variance", "output", "D"},
    {.name = "layer_norm/rows-on-grid-y",
     .kind = "launch",
     .trigger = "65536",
     .elements = 1 << 17},
    {"group_norm/short-buffer", "bounds", "H ≥ 2"},
    {"group_norm/forgets-groups", "gradient", "G ≥ 2"},
    {"swiglu/32-bit-offset", "bounds", "past element 2^31"},
    {"swiglu/empty-grid", "launch", "N = 0"},
    {"swiglu/overwrites-inputs", "mutation", "backward overwrites gate"},
    {.name = "gated_linear/in-place-output",
     .kind = "race",
     .trigger = "In = Out",
     .on_gpu = kHidden},
    {"gated_linear/moving-workspace", "stream", "graph"},
    {"causal_conv/dense-upstream-grad", "gradient", "upstream gradient 0"},
    {"causal_conv/state-grad-clamp", "gradient", "L = 1"},
    {"topk_routing/nan-repeats-expert", "output", "non_finite"},
    {"masked_softmax/overwrites-upstream-grad", "mutation", "overwrites upstream gradient"},
    {"masked_softmax/uniform-masked-row", "output", "output 0"},
    {"cross_entropy/gradient-in-logits", "mutation", "forward overwrites logits"},
    {"cross_entropy/ignores-upstream-grad", "gradient", "logits"},
    {"cross_entropy/counts-ignored-labels", "output", "mean"},
    {"linear_cross_entropy/wrong-grad-flag", "gradient", "x needs no gradient"},
    {"linear_cross_entropy/ignores-autocast", "rejected", "autocast"},
    {.name = "quantize_int8/base-address-only",
     .kind = "output",
     .trigger = "x ",
     .also = "bounds"},
    {"quantize_int8/default-stream", "stream", "current stream"},
    {.name = "quantize_fp8/swapped-mask",
     .kind = "uninitialized",
     .trigger = "M",
     .also = "bounds"},
});

}  // namespace kernels
