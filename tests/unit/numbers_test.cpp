// Float formats, and the emulator's fast conversions.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "harness/emulator/instructions/fast_halves.h"
#include "harness/numbers/dtype.h"

namespace fusecheck {
namespace {

TEST(SmallFloat, EveryCodeSurvivesDecodingAndEncoding) {
  for (const FloatFormat format : {kFloat16, kBfloat16, kFloat8E4M3, kFloat8E5M2}) {
    for (uint32_t code = 0; code < 2 * format.sign(); ++code) {
      const double value = decode_float(code, format);
      ASSERT_EQ(encode_float(value, format), std::isnan(value) ? format.nan() : code);
    }
  }
}

TEST(SmallFloat, RoundsInEachDirection) {
  EXPECT_EQ(encode_float(2049, kFloat16), encode_float(2048, kFloat16));
  EXPECT_EQ(encode_float(2051, kFloat16), encode_float(2052, kFloat16));
  EXPECT_EQ(encode_float(-2049, kFloat16, Rounding::down), encode_float(-2050, kFloat16));
  EXPECT_EQ(encode_float(65520, kFloat16), kFloat16.infinity());
  EXPECT_EQ(encode_float(1e9, kFloat16, Rounding::toward_zero), kFloat16.largest());
  EXPECT_EQ(encode_float(1e-30, kFloat16, Rounding::up), 1U);
  EXPECT_EQ(limits_of(Dtype::float8_e4m3fn).largest, 448);
}

TEST(SmallFloat, AgreesWithTheProcessorOnFloat32) {
  EXPECT_TRUE(rc::check([](double fraction) {
    const double value = std::ldexp(fraction, *rc::gen::resize(100, rc::gen::inRange(-220, 130)));
    RC_ASSERT(encode_float(value, kFloat32) == std::bit_cast<uint32_t>(static_cast<float>(value)));
  }));
}

TEST(FastHalves, AgreeWithTheExactConversions) {
  for (uint32_t high = 0; high <= 0xffff; ++high) {
    const double exact = decode_float(high, kFloat16);
    const float widened = emulator::widen_float16(high);
    ASSERT_TRUE(std::isnan(exact) ? std::isnan(widened) : widened == exact) << high;
    for (const uint32_t low : {0U, 0xfffU, 0x1000U, 0x1001U, 0x3000U, 0x7fffU, 0x8000U, 0xf000U}) {
      const auto value = std::bit_cast<float>((high << 16U) | low);
      ASSERT_EQ(emulator::narrow_to_float16(value), encode_float(value, kFloat16)) << value;
      ASSERT_EQ(emulator::narrow_to_bfloat16(value), encode_float(value, kBfloat16)) << value;
    }
  }
}

}  // namespace
}  // namespace fusecheck
