// A kernel and a reference for the target "x[N]", with no LibTorch and no device. Both double x.
#pragma once

#include <functional>
#include <utility>

#include "harness/judge/trial.h"

namespace fusecheck {

inline Array times(const TensorCase& tensor, const Elements& elements, double factor) {
  Array array{.name = output_name(0),
              .dtype = tensor.dtype,
              .shape = tensor.shape,
              .values = load_numbers(elements, tensor.dtype)};
  for (double& value : array.values) value *= factor;
  return array;
}

inline Array doubled_gradient(const Inputs& inputs) {
  Array array = times(inputs.subject.gradients[0], inputs.gradients[0], 2);
  array.name = "x";
  array.is_gradient = true;
  return array;
}

inline OutputInfo like_x(const Inputs& inputs) {
  const TensorCase& x = inputs.subject.arguments[0];
  return {true, x.shape, name_of(x.dtype), true, x.requires_grad};
}

class FakeReference : public Reference {
 public:
  std::optional<std::vector<Elements>> prepare(const Inputs& /*inputs*/) override {
    return std::nullopt;
  }

  ReferenceRun run(const Inputs& inputs, const ReferencePlan& plan) override {
    if (raises && raises(inputs.subject)) throw TargetError({.message = "no"});
    ReferenceRun done{{like_x(inputs)},
                      {times(inputs.subject.arguments[0], inputs.arguments[0], 2)}};
    if (plan.aim != ReferencePlan::Aim::outputs && has_backward(inputs.subject))
      done.results.push_back(doubled_gradient(inputs));
    return done;
  }

  std::function<bool(const Case&)> raises;
};

// All that one call reports. It is right until a test changes it.
struct FakeCall : KernelCall {
  Step forward(bool /*waits*/) override { return forward_step; }
  Step backward(bool /*waits*/) override { return backward_step; }
  std::vector<OutputInfo> describe_outputs() const override { return outputs; }
  void read_outputs(Results& results) const override { results.push_back(output); }
  void read_gradients(Results& results) override {
    results.push_back(++reads > 1 ? second_gradient : gradient);
  }
  Results held_results() const override { return {output, gradient}; }
  std::vector<Change> changed_arguments() override { return std::exchange(changes, {}); }
  std::vector<Change> changed_gradients() override { return {}; }
  uint64_t digest() const override { return 0; }
  int64_t largest_allocation() override { return 0; }

  Step forward_step;
  Step backward_step;
  std::vector<OutputInfo> outputs;
  Array output;
  Array gradient;
  Array second_gradient;
  std::vector<Change> changes;
  int reads = 0;
};

class FakeKernel : public Kernel {
 public:
  std::unique_ptr<KernelCall> begin(const Inputs& inputs, const RunPlan& plan,
                                    uint64_t /*instruction_budget*/) override {
    auto call = std::make_unique<FakeCall>();
    call->outputs = {like_x(inputs)};
    call->output = times(inputs.subject.arguments[0], inputs.arguments[0], 2);
    if (has_backward(inputs.subject))
      call->gradient = call->second_gradient = doubled_gradient(inputs);
    if (fault) fault(*call, plan);
    ++calls;
    return call;
  }

  Replay replay(const Inputs& /*inputs*/, const Inputs& /*larger*/, const RunPlan& /*plan*/,
                uint64_t /*instruction_budget*/) override {
    return replayed;
  }
  Remarks remarks() const override { return remarked; }
  bool usable() const override { return true; }
  bool is_emulated() const override { return emulated; }
  bool is_isolated() const override { return true; }

  std::function<void(FakeCall&, const RunPlan&)> fault;
  Replay replayed;
  Remarks remarked;
  bool emulated = true;
  int calls = 0;
};

}  // namespace fusecheck
