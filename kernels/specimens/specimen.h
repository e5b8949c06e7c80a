// What specimens share.
#pragma once

#include "kernels/common/binding.h"

namespace kernels {

// An operation whose device code takes other steps. A .cu file here defines and instantiates them.
template <class Base, class Steps>
class WithSteps : public Base {
  void run(const typename Base::Launch& arguments) const override {
    launch_with<Steps>(arguments, fusecheck::current_stream());
  }
};

// Memory that outlives a call, and also the device at the process's end.
inline Tensor& lasting_tensor() { return *new Tensor; }

}  // namespace kernels
