// Watches PyTorch's operators during an answer's forward, in every thread, to tell whose work its
// outputs are. What changes between two operators is the doing of the answer's own kernels.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "harness/devices/executor.h"

namespace fusecheck {

// Only one may live at a time.
class DataFlow {
 public:
  // It only counts the operators.
  DataFlow();
  // It follows the data too. `given` is all that exists beforehand. A dry run has no values, so
  // there a tensor counts as written once a kernel has had its address.
  DataFlow(const std::vector<at::Tensor>& given, bool is_dry);
  ~DataFlow();
  DataFlow(const DataFlow&) = delete;
  DataFlow& operator=(const DataFlow&) = delete;

  PyTorchWork end(const std::vector<at::Tensor>& outputs = {});

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace fusecheck
