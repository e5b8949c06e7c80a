// Integer, float, half and bfloat16 arithmetic against the host's.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cfenv>
#include <cmath>
#include <cstring>

#include "tests/device/programs.cuh"

#define BOTH __host__ __device__ inline

BOTH int32_t s32(uint64_t a) { return static_cast<int32_t>(a); }
BOTH uint32_t u32(uint64_t a) { return static_cast<uint32_t>(a); }
BOTH int64_t s64(uint64_t a) { return static_cast<int64_t>(a); }

template <class To, class From>
BOTH To same_bits(const From& from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

BOTH float f32(uint64_t a) { return same_bits<float>(u32(a)); }
BOTH float moderate(uint64_t a) { return static_cast<float>(s32(a >> 16)) * 0x1p-26F; }
BOTH __half f16(uint64_t a) { return same_bits<__half>(a); }
BOTH __nv_bfloat16 bf16(uint64_t a) { return same_bits<__nv_bfloat16>(a); }
// NaNs differ between the host and the device, so all count as one.
BOTH uint32_t bits(float x) { return x != x ? 1 : same_bits<uint32_t>(x); }
BOTH uint64_t bits(double x) { return x != x ? 1 : same_bits<uint64_t>(x); }

template <class F>
uint32_t rounded(int direction, volatile float a, volatile float b, F operation) {
  std::fesetround(direction);
  const volatile float result = operation(a, b);
  std::fesetround(FE_TONEAREST);
  return bits(result);
}

DEVICE_TEST(Integers, Arithmetic) {
  SAME(uint64_t, a* b + c - (a ^ b));
  SAME(uint32_t, u32(a) * u32(b) + u32(c));
  SAME(int64_t, int64_t{s32(a)} * s32(b));
  SAME(uint64_t, a / (b | 1) + a % (c | 1));
  SAME(int32_t, s32(a) / (s32(b) % 1000 + 1001) + s32(a) % 7);
  SAME(int64_t, s64(a) / 1000003);
  SAME(int64_t, (s64(a) < s64(b) ? s64(a) : s64(b)) ^ (a > c ? a : c));
  SAME(int16_t, static_cast<int16_t>(a) * static_cast<int8_t>(b) >> (c & 7));
  AGREE(uint64_t, __umul64hi(a, b), static_cast<unsigned __int128>(a) * b >> 64);
  AGREE(int32_t, __mulhi(s32(a), s32(b)), int64_t{s32(a)} * s32(b) >> 32);
  SAME(uint64_t, ((static_cast<unsigned __int128>(a) << 64 | b) +
                  (static_cast<unsigned __int128>(c) << 32)) >>
                     64);
}

DEVICE_TEST(Integers, Bits) {
  SAME(uint64_t, (a << (b & 63)) ^ (s64(a) >> (c & 63)) ^ (a >> (c & 63)));
  SAME(uint32_t, (u32(a) >> 5 & 0x3ff) | (~u32(b) & u32(c)));
  AGREE(int32_t, __popcll(a) + __clz(s32(b)),
        __builtin_popcountll(a) + (u32(b) == 0 ? 32 : __builtin_clz(u32(b))));
  AGREE(int32_t, __ffs(s32(a)), __builtin_ffs(s32(a)));
  AGREE(uint32_t, __byte_perm(u32(a), u32(b), 0x4123),
        (u32(a) >> 24) | (u32(a) >> 8 & 0xff00) | (u32(a) << 8 & 0xff0000) | u32(b) << 24);
  AGREE(uint32_t, __funnelshift_r(u32(a), u32(b), u32(c)), (b << 32 | u32(a)) >> (c & 31));
}

DEVICE_TEST(Floats, AreExact) {
  AGREE(uint32_t, bits(__fadd_rn(f32(a), f32(b))), bits(f32(a) + f32(b)));
  SAME(uint32_t, bits(f32(a) / f32(b)));
  SAME(uint32_t, bits(fmaf(f32(a), f32(b), f32(c))));
  SAME(uint32_t, bits(sqrtf(f32(a))));
  SAME(uint32_t,
       bits(floorf(moderate(a))) ^ bits(rintf(moderate(b))) ^ bits(copysignf(moderate(c), f32(a))));
  SAME(uint32_t, (f32(a) < f32(b)) + 2 * !(f32(a) >= f32(c)) + 4 * (f32(b) != f32(c)));
  SAME(uint64_t, bits(fma(same_bits<double>(a), same_bits<double>(b), same_bits<double>(c))));
  AGREE(uint32_t, bits(__fmul_rd(f32(a), f32(b))),
        rounded(FE_DOWNWARD, f32(a), f32(b), std::multiplies<>()));
  AGREE(uint32_t, bits(__fadd_rz(f32(a), f32(b))),
        rounded(FE_TOWARDZERO, f32(a), f32(b), std::plus<>()));
}

DEVICE_TEST(Floats, Convert) {
  SAME(uint32_t, bits(static_cast<float>(s64(a))) ^ bits(static_cast<float>(u32(b))));
  SAME(uint32_t, bits(static_cast<float>(same_bits<double>(a))));
  SAME(int32_t, static_cast<int32_t>(moderate(a) * 1000));
  SAME(uint32_t, bits(__half2float(f16(a))) ^ bits(__bfloat162float(bf16(b))));
  SAME(uint32_t, bits(__half2float(__float2half_rn(moderate(a) * moderate(b) * moderate(c)))));
  SAME(uint32_t, bits(__half2float(__float2half_rz(f32(a)))) ^
                     bits(__bfloat162float(__float2bfloat16_rn(f32(b)))));
}

DEVICE_TEST(Halves, AreExact) {
  AGREE(uint32_t, bits(__half2float(__hadd_rn(f16(a), f16(b)))),
        bits(__half2float(__float2half_rn(__half2float(f16(a)) + __half2float(f16(b))))));
  AGREE(uint32_t, bits(__bfloat162float(__hmul_rn(bf16(a), bf16(b)))),
        bits(__bfloat162float(
            __double2bfloat16(double{__bfloat162float(bf16(a))} * __bfloat162float(bf16(b))))));
  AGREE(
      uint32_t, bits(__high2float(__hmul2_rn(same_bits<__half2>(a), same_bits<__half2>(b)))),
      bits(__half2float(__float2half_rn(__half2float(f16(a >> 16)) * __half2float(f16(b >> 16))))));
  AGREE(uint32_t, __hlt(f16(a), f16(b)) + 2 * __hge(bf16(a), bf16(c)),
        (__half2float(f16(a)) < __half2float(f16(b))) +
            2 * (__bfloat162float(bf16(a)) >= __bfloat162float(bf16(c))));
}

// Large arguments take the library's slow path, with its local arrays and constant tables.
BOTH double library_functions(unsigned i) {
  const float x = moderate(operand(i, 0));
  return expf(x / 8) + logf(fabsf(x) + 1) + sinf(x * 1e5F) + tanhf(x) + erff(x) +
         powf(fabsf(x), 0.3F) + cos(x * 1e9);
}

DEVICE_TEST(Floats, LibraryFunctions) {
  const auto results =
      on_device<double>(1, 256, [] __device__() { return library_functions(threadIdx.x); });
  for (unsigned i = 0; i < results.size(); ++i) {
    ASSERT_NEAR(results[i], library_functions(i), 1e-6 * (8 + std::fabs(results[i])));
  }
}
