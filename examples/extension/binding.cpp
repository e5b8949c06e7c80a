// An ordinary PyTorch extension. It knows nothing of fusecheck.
#include <torch/extension.h>

torch::Tensor bias_silu(const torch::Tensor& x, const torch::Tensor& bias);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("bias_silu", &bias_silu); }
