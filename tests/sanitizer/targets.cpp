// Each twin as a target: NAME is the correct one, and NAME/KIND the one with the fault.
#include <ATen/ATen.h>

#include "fusecheck/target.h"
#include "tests/sanitizer/twins.h"

namespace {

bool declare(const twins::Twin& twin, bool faulty) {
  const auto kernel = [=](const at::Tensor& x) {
    at::Tensor y = at::empty_like(x);
    const at::Tensor scratch = at::empty_like(x);
    twin.launch(faulty, {x.data_ptr<float>(), y.data_ptr<float>(), scratch.data_ptr<float>()},
                fusecheck::current_stream());
    return y;
  };
  return fusecheck::detail::add_target(
      {twin.name + (faulty ? "/" + std::string(twin.kind) : ""),
       kernel,
       [](const at::Tensor& x) { return x.flip(0); },
       "x[256] in 1.0..2.0",
       {.dtypes = {at::kFloat}, .layouts = {"dense"}, .skip = {"unvalidated"}, .backward = false}});
}

[[maybe_unused]] const bool kDeclared =
    std::ranges::all_of(twins::all(), [](const twins::Twin& twin) {
      return declare(twin, false) && (*twin.kind == 0 || declare(twin, true));
    });

}  // namespace

// Runs NAME/KIND on a caller's own buffers.
extern "C" void launch_twin(const char* name, const float* x, float* y, float* scratch) {
  for (const twins::Twin& twin : twins::all()) {
    if (twin.name + ("/" + std::string(twin.kind)) == name)
      twin.launch(true, {x, y, scratch}, nullptr);
  }
}
