// Guesses at a cause from a finding's kind and needs. The first row that fits wins.
#include "harness/shrink/explanation.h"

namespace fusecheck {
namespace {

struct Hint {
  std::optional<Kind> kind;
  std::string_view need;  // the end of a need's key
  const char* text;
};

constexpr std::array<Hint, 26> kHints{{
    {Kind::mutation, "",
     "work done in place: write to a new tensor, or declare the argument inout or consumed"},
    {{}, "tunes", "a kernel that updates its arguments, with no reset_to_zero or restore_value"},
    {{}, "autocast", "a buffer that takes its dtype from an argument, and not from autocast"},
    {Kind::launch, "", "a grid or block computed from a size with no check of CUDA's limits"},
    {{}, "tiled", "an offset or a count in 32 bits"},
    {Kind::stream, "calls",
     "memory that moves after a graph has recorded its address, or a wait for the GPU"},
    {Kind::rejected, "unit_stride",
     "a check that compares strides: a dimension of size 1 may have any stride"},
    {Kind::rejected, "dtype", "a dtype that the kernel does not take: narrow the target's dtypes"},
    {Kind::rejected, "",
     "a check that is stricter than the signature, or a limit that the signature lacks"},
    {Kind::unvalidated, "", "a missing check of this argument's shape or dtype"},
    {Kind::misaligned, "",
     "a vector access chosen without looking at the address and at every stride"},
    {Kind::uninitialized, "", "a buffer or a variable that some path does not write in full"},
    {Kind::race, "", "a missing barrier, or an update that needs an atomic"},
    {Kind::sync, "", "a barrier or a shuffle under a condition that differs between threads"},
    {Kind::stream, "", "a launch that names no stream: pass it PyTorch's current one"},
    {{}, "calls", "something that one call leaves behind for the next"},
    {{}, "far", "an offset computed in 32 bits"},
    {{},
     "gradient expanded",
     "a write through a zero stride, or a gradient taken as dense: materialise it, then read its "
     "strides"},
    {{}, "unit_stride", "the stride of a dimension of size 1 used as if it meant something"},
    {{}, "expanded", "a stride that is assumed and not read"},
    {{}, "pitch", "a stride that is assumed and not read"},
    {{}, "permuted", "a stride that is assumed and not read"},
    {{}, "stepped", "a stride that is assumed and not read"},
    {{}, "backward twice", "backward overwrites what forward saved"},
    {{}, "needs no gradient", "work that depends on the wrong input's requires_grad"},
    {Kind::bounds, "", "a buffer sized by one dimension and indexed by another, or a missing mask"},
}};

}  // namespace

std::string likely_cause(const Symptom& symptom, const std::vector<Need>& needs) {
  for (const Hint& hint : kHints) {
    const auto fits = [&](const Need& need) {
      return need.aspect && need.aspect != Aspect::values && need.key.ends_with(hint.need);
    };
    if (hint.kind.value_or(symptom.kind) == symptom.kind &&
        (hint.need.empty() || std::ranges::any_of(needs, fits))) {
      return hint.text;
    }
  }
  return "";
}

}  // namespace fusecheck
