// CUDA's random generators.
#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include "harness/numbers/random.h"
#include "harness/torch/emulated/emulated_torch.h"

namespace fusecheck {
namespace {

class SeedAndOffset : public c10::GeneratorImpl {
 public:
  SeedAndOffset() : GeneratorImpl({c10::kCUDA, 0}, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_[0]; }
  uint64_t seed() override { return state_[0]; }  // a new one would make the case unrepeatable
  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state_[1] = offset;
  }
  uint64_t get_offset() const override { return state_[1]; }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == sizeof(state_), "RNG state is wrong size");
    std::memcpy(state_.data(), state.data(), sizeof(state_));
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::Tensor state = at::empty({sizeof(state_)}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), state_.data(), sizeof(state_));
    return state.getIntrusivePtr();
  }

 private:
  GeneratorImpl* clone_impl() const override {
    auto* copy = new SeedAndOffset;
    copy->state_ = state_;
    return copy;
  }

  std::array<uint64_t, 2> state_{c10::default_rng_seed_val, 0};
};

}  // namespace

at::Generator make_emulated_generator() { return at::make_generator<SeedAndOffset>(); }

const at::Generator& emulated_generator() {
  static const auto* generator = new at::Generator(make_emulated_generator());
  return *generator;
}

at::Generator draw_on_cpu(at::Generator generator) {
  TORCH_CHECK(generator.device().is_cuda(),
              "Expected a 'cuda' device type for generator but found '", generator.device().type(),
              "'");
  generator.set_offset(generator.get_offset() + 4);
  return at::detail::createCPUGenerator(mix(generator.current_seed(), generator.get_offset()));
}

DefaultDraws::DefaultDraws()
    : cpu_(at::detail::getDefaultCPUGenerator()), saved_(cpu_.get_state()) {
  cpu_.set_current_seed(draw_on_cpu(emulated_generator()).current_seed());
}

DefaultDraws::~DefaultDraws() { cpu_.set_state(saved_); }

}  // namespace fusecheck
