// Bugs that shipped in quantisation kernels. docs/detection.md says where.
#include "kernels/nvfp4_gemm/nvfp4_gemm.h"
#include "kernels/quantize_fp8/quantize_fp8.h"
#include "kernels/quantize_int8/quantize_int8.h"
#include "kernels/specimens/specimen.h"
#include "oracles/nvfp4_gemm.h"
#include "oracles/quantize_fp8.h"
#include "oracles/quantize_int8.h"

namespace kernels {

struct SwappedMask;
struct UnwrittenPadding;
struct LinearScales;

namespace {

// The kernel gets x's address, and none of its strides.
class BaseAddressOnly : public QuantizeInt8 {
  View input_view(const Tensor& x) const override {
    View view = view_of(dense_like(x));
    view.data = x.data_ptr();
    return view;
  }
};

class DefaultStream : public QuantizeInt8 {
  void run(const Int8Launch& arguments) const override { launch_with<NoSteps>(arguments, nullptr); }
};

FUSECHECK_TARGET("quantize_int8/base-address-only",
                 function_of<BaseAddressOnly>(&QuantizeInt8::apply), oracles::quantize_int8,
                 oracles::kQuantizeInt8Signature, {.backward = false});
FUSECHECK_TARGET("quantize_int8/default-stream", function_of<DefaultStream>(&QuantizeInt8::apply),
                 oracles::quantize_int8, oracles::kQuantizeInt8Signature, {.backward = false});
FUSECHECK_TARGET("quantize_fp8/swapped-mask",
                 function_of<WithSteps<QuantizeFp8, SwappedMask>>(&QuantizeFp8::apply),
                 oracles::quantize_fp8, oracles::kQuantizeFp8Signature, {.backward = false});
FUSECHECK_TARGET("nvfp4_gemm/unwritten-padding",
                 function_of<WithSteps<Nvfp4Gemm, UnwrittenPadding>>(&Nvfp4Gemm::apply),
                 oracles::nvfp4_gemm, oracles::kNvfp4GemmSignature,
                 {.dtypes = {at::kFloat}, .backward = false});
FUSECHECK_TARGET("nvfp4_gemm/linear-scales",
                 function_of<WithSteps<Nvfp4Gemm, LinearScales>>(&Nvfp4Gemm::apply),
                 oracles::nvfp4_gemm, oracles::kNvfp4GemmSignature,
                 {.dtypes = {at::kFloat}, .backward = false});

}  // namespace

}  // namespace kernels
