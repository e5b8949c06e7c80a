// Targets that are correct, yet differ from their references in ways that invite a false alarm.
#include "kernels/common/binding.h"
#include "oracles/rms_norm.h"

namespace {

using kernels::Tensor;

// The oracle as its own kernel: the harness's cost with no PTX to interpret.
FUSECHECK_TARGET("aten_rms_norm", oracles::rms_norm, oracles::rms_norm, oracles::kRmsNormSignature);

// At a tie, max sends the whole gradient to one element, and amax shares it.
FUSECHECK_TARGET(
    "tie", [](const Tensor& x) { return std::get<0>(x.max(-1)); },
    [](const Tensor& x) { return x.amax(-1); }, "x[N, D]");

// At zero, one passes the gradient and the other does not.
FUSECHECK_TARGET(
    "kink", [](const Tensor& x) { return at::where(x >= 0, x, 0); },
    [](const Tensor& x) { return x.relu(); }, "x[..., D]");

Tensor softmax_by_logsumexp(const Tensor& x) {
  const Tensor wide = x.to(at::kFloat);
  return (wide - wide.logsumexp(-1, true)).exp().to(x.scalar_type());
}
FUSECHECK_TARGET(
    "softmax", softmax_by_logsumexp, [](const Tensor& x) { return x.softmax(-1); }, "x[..., D]");

Tensor layer_norm_in_steps(const Tensor& x, const Tensor& weight) {
  const Tensor wide = x.to(at::kFloat);
  return (oracles::normalised(wide - wide.mean(-1, true), 1e-5) * weight).to(x.scalar_type());
}
FUSECHECK_TARGET(
    "layer_norm", layer_norm_in_steps,
    [](const Tensor& x, const Tensor& weight) { return at::layer_norm(x, x.size(-1), weight); },
    "x[..., D], weight[D]");

// Both sum in float32, one term after another, down a dimension that is not the last.
Tensor running_sums(const Tensor& x) {
  std::vector<Tensor> sums{x[0]};
  for (int64_t t = 1; t < x.size(0); ++t) sums.push_back(sums.back() + x[t]);
  return at::stack(sums);
}
FUSECHECK_TARGET(
    "negative_dim", running_sums, [](const Tensor& x) { return x.cumsum(-2); },
    "x[T, 1]: float32 const in 1.0..2.0 where T <= 256");
FUSECHECK_TARGET(
    "out_argument",
    [](const Tensor& x, const Tensor& y) {
      return running_sums(x.t() * y).narrow(0, x.size(1) - 1, 1);
    },
    [](const Tensor& x, const Tensor& y) {
      Tensor product = x.new_empty({1, 1});
      return at::mm_out(product, x, y);
    },
    "x[1, K]: float32 const in 1.0..2.0, y[K, 1]: float32 const in 1.0..2.0 where K <= 256");

// The kernel multiplies by a reciprocal and rounds twice, so some codes are the reference's
// neighbours.
template <bool IsKernel, c10::ScalarType Fp8>
std::vector<Tensor> quantised(const Tensor& x) {
  const Tensor wide = x.to(at::kFloat);
  const Tensor scale = wide.abs().amax(-1, true).clamp_min(1e-6) / 448;
  const Tensor scaled = IsKernel ? (wide * scale.reciprocal()).to(x.scalar_type()) : wide / scale;
  const Tensor codes = scaled.clamp(-448, 448).to(Fp8);
  return {codes, codes.to(at::kFloat) * scale};
}
FUSECHECK_TARGET("e4m3", (quantised<true, at::kFloat8_e4m3fn>),
                 (quantised<false, at::kFloat8_e4m3fn>), "x[N, D]: const");
FUSECHECK_TARGET("e5m2", (quantised<true, at::kFloat8_e5m2>), (quantised<false, at::kFloat8_e5m2>),
                 "x[N, D]: const");

// A dry run would leave zeros in the table that later calls use.
Tensor cached_table(const Tensor& x) {
  static auto* table = new Tensor;
  if (!table->defined() || table->numel() < x.numel())
    *table = at::full({x.numel()}, 2, x.options());
  return x * table->narrow(0, 0, x.numel()).view(x.sizes());
}
FUSECHECK_TARGET("cached_table", cached_table, [](const Tensor& x) { return x + x; },
                 "x[N, D]: float32 const", {.skip = {"unvalidated"}});

Tensor contiguous_only(const Tensor& x) {
  TORCH_CHECK(x.is_contiguous() && x.numel() > 0, "x must be contiguous and not empty");
  return x * 2;
}
FUSECHECK_TARGET(
    "contiguous_only", contiguous_only, [](const Tensor& x) { return x + x; },
    "x[N, D] where N >= 0");

void write_cache(const Tensor& rows, Tensor& cache, const Tensor& slots, Tensor& used) {
  used.copy_(slots >= 0);
  cache.index_put_({slots.index({used})}, rows.index({used}));
}
FUSECHECK_TARGET("cache_write", write_cache, write_cache,
                 "rows[N, D], cache[N + E, D]: inout, slots[N]: int64 distinct in 0..N+E or -1, "
                 "used[N]: bool out where E >= 0",
                 {.backward = false});

FUSECHECK_TARGET(
    "in_place", [](Tensor& x, const Tensor& w) { return x.mul_(w); },
    [](const Tensor& x, const Tensor& w) { return x * w; }, "x[N, D]: consumed, w[D]");

// A bit cast has no float64 form.
Tensor clear_sign(const Tensor& x) {
  return x.contiguous().view(at::kInt).bitwise_and(0x7fffffff).view(at::kFloat);
}
FUSECHECK_TARGET(
    "bit_cast", [](const Tensor& x) { return x.abs(); }, clear_sign, "x[N]: float32 const");

Tensor scaled(const Tensor& x, const std::string& way, std::optional<double> factor, int64_t shift,
              bool negate) {
  const Tensor y = (way == "abs" ? x.abs() : x) * factor.value_or(1) + shift;
  return negate ? -y : y;
}
FUSECHECK_TARGET(
    "scalars", scaled, scaled,
    "x[N], way in {'abs', 'id'}, factor in {None, 0.5}, *, shift in -3..N, negate in {false, true}",
    {.non_finite = true});

}  // namespace
