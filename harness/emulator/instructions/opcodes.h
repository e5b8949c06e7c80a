// The table of opcodes. A new instruction is a decoding function and a row in its family's table.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "harness/emulator/decoder.h"

namespace fusecheck::emulator {

using DecodeFunction = void (*)(Decoder&);

struct Opcode {
  std::string_view name;
  DecodeFunction decode;
};
using Opcodes = std::vector<Opcode>;

Opcodes carry_opcodes();
Opcodes bit_opcodes();
Opcodes comparison_opcodes();
Opcodes conversion_opcodes();
Opcodes move_opcodes();
Opcodes memory_opcodes();
Opcodes atomic_opcodes();
Opcodes collective_opcodes();
Opcodes control_opcodes();
Opcodes matrix_opcodes();
Opcodes wmma_opcodes();
Opcodes async_copy_opcodes();
Opcodes fence_opcodes();
Opcodes mbarrier_opcodes();
Opcodes tensor_map_opcodes();
Opcodes wgmma_opcodes();
Opcodes tcgen05_opcodes();
Opcodes launch_control_opcodes();

DecodeFunction find_opcode(std::string_view name);

// The two halves of the opcodes that integers and floats share, such as add.
void decode_integer_arithmetic(Decoder& decoder, Type type);
void decode_integer_pairs(Decoder& decoder, bool with_sign);
void decode_float_arithmetic(Decoder& decoder, Type type);
// On two floats in 64 bits.
void decode_float_pairs(Decoder& decoder);
// add, sub and fma with a half for the first sources, if the statement is one.
bool decode_mixed_precision(Decoder& decoder);
// min and max of three floats.
void decode_extreme_of_three(Decoder& decoder);
// cvt to and from formats of up to 8 bits, and with random rounding, if the statement is one.
bool decode_narrow_conversion(Decoder& decoder);
// ldmatrix and stmatrix of bytes.
void decode_byte_matrices(Decoder& decoder);
// mma with block scales.
void decode_scaled_mma(Decoder& decoder);
// cp.async.bulk and cp.reduce.async.bulk
void decode_bulk_copy(Decoder& decoder);
// st.async and red.async
void decode_async_store(Decoder& decoder);
// cp.async.mbarrier.arrive
void decode_copy_arrival(Decoder& decoder);
// A call to vprintf.
void decode_print(Decoder& decoder);
// add.cc, addc and their kin.
void decode_with_carry(Decoder& decoder, Type type, bool carry_out);

// Calls `make(T{})` with the C++ type of a 16-, 32- or 64-bit integer type.
template <class F>
Handler for_integer(const Decoder& decoder, Type type, F make) {
  if (!is_integer(type) || size_of(type) == 1) decoder.reject();
  if (size_of(type) == 2) return is_signed(type) ? make(int16_t{}) : make(uint16_t{});
  if (size_of(type) == 4) return is_signed(type) ? make(int32_t{}) : make(uint32_t{});
  return is_signed(type) ? make(int64_t{}) : make(uint64_t{});
}

// Calls `make` with the unsigned type that holds a register of `type`.
template <class F>
Handler for_word(Type type, F make) {
  return size_of(type) == 8 ? make(uint64_t{}) : make(uint32_t{});
}

}  // namespace fusecheck::emulator
