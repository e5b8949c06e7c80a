// The engine as Python sees it, for a real GPU.
#include "harness/torch/python/bindings.h"

PYBIND11_MODULE(_cuda, module) {
  fusecheck::bind_worker(module);
  fusecheck::bind_signatures(module);
}
