// Lets an object see or change each ATen operation of this thread, those of backward too.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <span>

namespace fusecheck {

// Registers it with the dispatcher. Once for each process.
void install_interception();

// It is in force while it lives. Of several, only the newest is.
class Interceptor {
 public:
  Interceptor();
  virtual ~Interceptor();
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;

  struct Operation {
    const c10::OperatorHandle& op;
    c10::DispatchKeySet keys;
    c10::Stack& stack;

    // Replaces the arguments by the results.
    void run() const;
    std::span<c10::IValue> arguments() const;
    std::span<c10::IValue> results() const;
  };

  // Operations that it makes itself are not intercepted, and not seen by autograd.
  virtual void intercept(const Operation& operation) = 0;
  // Returns whether it has done the operation in steps, each of which is intercepted.
  virtual bool decompose(const Operation& /*operation*/) { return false; }

 private:
  Interceptor* outer_;
  c10::impl::IncludeDispatchKeyGuard key_;
};

std::vector<at::Tensor> floating_tensors(std::span<c10::IValue> values);

}  // namespace fusecheck
