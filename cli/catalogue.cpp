#include "cli/catalogue.h"

namespace fusecheck {
namespace {

using Rule = SizeNeed::Rule;
using State = ArgumentNeed::State;

Need at_least(const char* size, int64_t number) { return SizeNeed{{size}, Rule::at_least, number}; }
Need upstream(Departure departure) { return LayoutNeed{.departure = departure, .upstream = true}; }

std::vector<Specimen> of_attention_and_rope() {
  using enum Kind;
  return {
      {"rope/zero-stride-grad", gradient, {upstream(Departure::zero_stride)}},
      {"rope/mutates-input", mutation},
      {"rope/constant-tail-grad", gradient, {at_least("Tail", 1)}},
      {"rope/sharded-table-slice",
       output,
       {ArgumentNeed{"positions", State::absent}, at_least("Shards", 2)}},
      {"rope/one-table-for-batch",
       output,
       {ArgumentNeed{"positions", State::given}, at_least("B", 2)}},
      {"qk_norm_rope/unwritten-rows",
       uninitialized,
       {ScalarNeed{"offset", ScalarNeed::Rule::at_most, {int64_t{-1}}}}},
      {.name = "qk_norm_rope/divergent-shuffle",
       .kind = sync,
       .needs = {SizeNeed{{"Tail"}, Rule::remainder, 32}},
       .elements = 128,
       .on_gpu = output},
      {"attention/size1-stride-check", rejected, {upstream(Departure::unit_stride)}},
      {.name = "attention/uneven-heads",
       .kind = unvalidated,
       .needs = {ArgumentNeed{"q", State::mis_sized}, at_least("Hk", 2)},
       .strict = true},
      {.name = "window_attention/masked-tile",
       .kind = output,
       .needs = {ScalarNeed{"window", ScalarNeed::Rule::at_least, {int64_t{1}}}, at_least("S", 34)},
       .elements = 256},
      {.name = "window_attention/divergent-barrier", .kind = sync, .hidden_on_gpu = true},
      {"window_attention/half-products", output, {ValuesNeed{}}, gradient, 256},
      {"window_attention/hidden-keys-overflow", gradient, {ValuesNeed{}}},
      {"paged_decode/size1-head-stride",
       bounds,
       {LayoutNeed{Departure::unit_stride, {"k_cache", "v_cache"}}},
       output},
      {"paged_decode/unused-slots", output, {at_least("Page", 2)}},
      {"paged_decode/stale-counters",
       uninitialized,
       {CircumstanceNeed{Circumstance::other_calls}},
       output},
  };
}

std::vector<Specimen> of_the_other_operations() {
  using enum Kind;
  return {
      {"norm_linear/gain-sized-by-output", bounds, {SizeNeed{{"In", "Out"}, Rule::greater}}},
      {"rms_norm/unaligned-vectors",
       misaligned,
       {LayoutNeed{Departure::offset, {"x", "weight", "residual"}}}},
      {.name = "rms_norm/low-precision-row-sum",
       .kind = gradient,
       .elements = 1 << 19,
       .strict = true,
       .slow = true},
      {"layer_norm/padded-variance", output, {SizeNeed{{"D"}, Rule::not_power_of_two}}},
      {.name = "layer_norm/rows-on-grid-y",
       .kind = launch,
       .needs = {at_least(kLeading, 65536)},
       .elements = 1 << 17},
      {"group_norm/short-buffer", bounds, {at_least("H", 2)}},
      {"group_norm/forgets-groups", gradient, {at_least("G", 2)}},
      {"swiglu/32-bit-offset", bounds, {LayoutNeed{Departure::far}}, output},
      {"swiglu/empty-grid", launch, {SizeNeed{{"N"}, Rule::equal, 0}}},
      {"swiglu/overwrites-inputs", mutation},
      {.name = "gated_linear/in-place-output",
       .kind = race,
       .needs = {SizeNeed{{"In", "Out"}, Rule::same}},
       .also = output,
       .hidden_on_gpu = true},
      {"gated_linear/moving-workspace", stream, {CircumstanceNeed{Circumstance::graph}}},
      {"causal_conv/dense-upstream-grad", gradient, {upstream(Departure::not_contiguous)}},
      {"causal_conv/state-grad-clamp", gradient, {SizeNeed{{"W", "L"}, Rule::greater, 1}}},
      {"topk_routing/nan-repeats-expert", output, {ValuesNeed{.non_finite = true}}},
      {"masked_softmax/overwrites-upstream-grad", mutation},
      {"masked_softmax/uniform-masked-row", output, {IndexNeed{"mask", Pattern::highest_row}}},
      {"cross_entropy/gradient-in-logits", mutation},
      {"cross_entropy/ignores-upstream-grad", gradient},
      {"cross_entropy/counts-ignored-labels",
       output,
       {IndexNeed{"labels", Pattern::sentinel},
        ScalarNeed{.name = "reduction", .values = {std::string("mean")}}}},
      {"linear_cross_entropy/wrong-grad-flag", gradient, {ArgumentNeed{"x", State::frozen}}},
      {"linear_cross_entropy/ignores-autocast",
       rejected,
       {CircumstanceNeed{Circumstance::autocast}, DtypeNeed{"", {Dtype::float16, Dtype::bfloat16}},
        ArgumentNeed{"bias", State::absent}}},
      {"quantize_int8/base-address-only",
       output,
       {LayoutNeed{Departure::not_contiguous, {"x"}}},
       bounds},
      {"quantize_int8/default-stream", stream},
      {"quantize_fp8/swapped-mask", uninitialized, {SizeNeed{{"M", "N"}, Rule::different}}, bounds},
      {"nvfp4_gemm/unwritten-padding", uninitialized, {SizeNeed{{"G"}, Rule::remainder, 8}}},
      {"nvfp4_gemm/linear-scales", output, {at_least("G", 3)}},
  };
}

}  // namespace

std::vector<Specimen> specimens() {
  std::vector<Specimen> all = of_attention_and_rope();
  std::ranges::move(of_the_other_operations(), std::back_inserter(all));
  return all;
}

}  // namespace fusecheck
