// What CUDA's headers make on the host of floats of 8, 6 and 4 bits, for test_blackwell_numbers.py.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace {

uint32_t narrowed(std::string_view format, float value) {
  if (format == "e4m3") return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
  if (format == "e5m2") return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E5M2);
  if (format == "e2m3") return __nv_cvt_float_to_fp6(value, __NV_E2M3, cudaRoundNearest);
  if (format == "e3m2") return __nv_cvt_float_to_fp6(value, __NV_E3M2, cudaRoundNearest);
  if (format == "e2m1") return __nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest);
  return __nv_cvt_float_to_e8m0(value, format.ends_with("satfinite") ? __NV_SATFINITE : __NV_NOSAT,
                                format.starts_with("rz") ? cudaRoundZero : cudaRoundPosInf);
}

}  // namespace

// The format of an E8M0 is its modifiers, such as "rp.satfinite".
extern "C" void narrow(const char* format, const float* values, uint32_t* codes, size_t count) {
  for (size_t i = 0; i < count; ++i) codes[i] = narrowed(format, values[i]);
}

extern "C" uint32_t widen(const char* name, uint8_t code) {
  const std::string_view format = name;
  if (format == "e2m3") return __nv_cvt_fp6_to_halfraw(code, __NV_E2M3).x;
  if (format == "e3m2") return __nv_cvt_fp6_to_halfraw(code, __NV_E3M2).x;
  if (format == "e2m1") return __nv_cvt_fp4_to_halfraw(code, __NV_E2M1).x;
  return __nv_cvt_e8m0_to_bf16raw(code).x;
}
