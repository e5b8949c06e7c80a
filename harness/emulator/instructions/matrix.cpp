// Tensor-core instructions: a warp holds each matrix in fragments, a few elements in each lane.

#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/fast_halves.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

enum class Element : uint8_t { f16, bf16, tf32, s8, u8 };

constexpr size_t kRows = 16;
constexpr size_t kColumns = 8;

// An instruction's registers, which do not fit in its operands.
const Slot* slots_of(const Warp& warp, const Instruction& instruction) {
  return &warp.block->grid->program.long_operands[instruction.target];
}

template <Element E>
struct Format {
  static constexpr size_t kPerWord = E == Element::tf32 ? 1 : (E >= Element::s8 ? 4 : 2);
  // Products and their sums are exact in a double, but for the last bits of widely spread terms.
  static double element(uint32_t word, size_t index) {
    if constexpr (E == Element::f16) return widen_float16(word >> (16 * index));
    if constexpr (E == Element::bf16) return widen_bfloat16(word >> (16 * index));
    if constexpr (E == Element::tf32) return std::bit_cast<float>(word & 0xffffe000U);
    if constexpr (E == Element::s8) return static_cast<int8_t>(word >> (8 * index));
    return static_cast<uint8_t>(word >> (8 * index));
  }
};

// How C and D are held.
enum class Sum : uint8_t { f32, f16, s32 };

// D = A B + C, in shapes m16n8k*. Each of B's `count` registers stands for 4 words of depth, and a
// lane's group of four picks its row of A and its column of B.
template <Element A, Element B>
struct Multiply {
  static constexpr size_t kPerWord = Format<A>::kPerWord;

  void operator()(Warp& warp, const Instruction& instruction) const {
    meet_as_whole_warp(warp);
    const auto sum = static_cast<Sum>(instruction.mode.variant);
    const size_t results = sum == Sum::f16 ? 2 : 4;
    const size_t steps = instruction.mode.count;
    const Slot* d = slots_of(warp, instruction);
    const Slot* a = d + results;
    const Slot* b = a + 2 * steps;
    const Slot* c = b + steps;

    std::array<std::array<double, kColumns>, kRows> total{};
    for (size_t step = 0; step < steps; ++step) {
      std::array<std::array<double, kColumns>, 4 * kPerWord> right;
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
        for (size_t i = 0; i < kPerWord; ++i) {
          right[lane % 4 * kPerWord + i][lane / 4] =
              Format<B>::element(warp.registers[b[step] + lane], i);
        }
      }
      for (size_t row = 0; row < kRows; ++row) {
        const uint32_t* left = &warp.registers[a[2 * step + row / 8] + row % 8 * 4];
        for (size_t k = 0; k < right.size(); ++k) {
          const double factor = Format<A>::element(left[k / kPerWord], k % kPerWord);
          for (size_t column = 0; column < kColumns; ++column)
            total[row][column] += factor * right[k][column];
        }
      }
    }

    std::array<Values<uint32_t>, 4> out{};
    for (size_t i = 0; i < 4; ++i) {
      const size_t word = sum == Sum::f16 ? i / 2 : i;
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
        const double product = total[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
        out[word][lane] |=
            add(product, warp.registers[c[word] + lane], i % 2 * 16, instruction.mode);
      }
    }
    for (size_t i = 0; i < results; ++i) write_lanes<uint32_t>(warp, d[i], out[i]);
  }

  static uint32_t add(double product, uint32_t addend, size_t half, Mode mode) {
    if constexpr (A >= Element::s8) {
      const int64_t sum = static_cast<int64_t>(product) + static_cast<int32_t>(addend);
      return static_cast<uint32_t>(mode.saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX)
                                                 : sum);
    } else if (static_cast<Sum>(mode.variant) == Sum::f16) {
      return pack_half(product + widen_float16(addend >> half), Mode{}) << half;
    } else {
      return to_word(finished(static_cast<float>(product + std::bit_cast<float>(addend)), Mode{}));
    }
  }
};

// Appends the registers of a list to the program's long operands.
void add_slots(Decoder& decoder, size_t position, size_t count, Type type, bool written) {
  const auto items = decoder.items(position);
  if (items.size() != count) decoder.reject();
  for (const ptx::Operand& item : items) {
    const Slot slot = written ? decoder.destination(item, type) : decoder.source(item, type);
    decoder.linker().program().long_operands.push_back(slot);
  }
}

Handler integer_multiply(bool signed_a, bool signed_b) {
  using enum Element;
  if (signed_a) return signed_b ? handler(Multiply<s8, s8>{}) : handler(Multiply<s8, u8>{});
  return signed_b ? handler(Multiply<u8, s8>{}) : handler(Multiply<u8, u8>{});
}

void decode_mma(Decoder& decoder) {
  using enum Element;
  const int shape = decoder.take_one_of({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  if (shape < 0 || !decoder.take("sync") || !decoder.take("aligned") || !decoder.take("row") ||
      !decoder.take("col")) {
    decoder.reject();
  }
  decoder.mode.saturate = decoder.take("satfinite");
  const Type result = decoder.take_type();
  const bool is_tf32 = decoder.take("tf32") && decoder.take("tf32");
  const Type a = is_tf32 ? Type::f32 : decoder.take_type();
  const Type b = is_tf32 ? Type::f32 : decoder.take_type();
  const size_t steps = (size_t{4} << shape) * size_of(a) / 16;
  if (decoder.take_type() != result || size_of(a) != size_of(b) || steps < 1 || steps > 2)
    decoder.reject();

  Handler run = nullptr;
  if (is_tf32 && result == Type::f32) run = handler(Multiply<tf32, tf32>{});
  if (a == Type::f16 && b == a && (result == a || result == Type::f32))
    run = handler(Multiply<f16, f16>{});
  if (a == Type::bf16 && b == a && result == Type::f32) run = handler(Multiply<bf16, bf16>{});
  if (size_of(a) == 1 && result == Type::s32) run = integer_multiply(is_signed(a), is_signed(b));
  if (run == nullptr) decoder.reject();

  Program& program = decoder.linker().program();
  program.uses_tf32 = program.uses_tf32 || is_tf32;
  const Sum floating = result == Type::f16 ? Sum::f16 : Sum::f32;
  decoder.mode.variant = static_cast<uint8_t>(result == Type::s32 ? Sum::s32 : floating);
  decoder.mode.count = static_cast<uint8_t>(steps);
  const size_t results = result == Type::f16 ? 2 : 4;
  const auto first = static_cast<uint32_t>(program.long_operands.size());
  add_slots(decoder, 0, results, Type::b32, true);
  add_slots(decoder, 1, 2 * steps, Type::b32, false);
  add_slots(decoder, 2, steps, Type::b32, false);
  add_slots(decoder, 3, results, Type::b32, false);
  decoder.emit(run).target = first;
}

// Lanes 8 m to 8 m + 7 give the addresses of the rows of matrix m, each of eight 16-bit elements.
void load_matrices(Warp& warp, const Instruction& instruction) {
  meet_as_whole_warp(warp);
  const uint32_t count = instruction.mode.count;
  warp.active = kAllLanes >> (kWarpSize - 8 * count);
  const Access access = locate(warp, instruction, 16, false);
  warp.active = kAllLanes;
  const bool transposes = instruction.mode.variant != 0;
  for (uint32_t matrix = 0; matrix < count; ++matrix) {
    const auto at = [&](uint32_t row, uint32_t column) -> uint32_t {
      if (transposes) std::swap(row, column);
      return host_pointer<uint16_t>(access, 8 * matrix + row)[column];
    };
    uint32_t* destination = words<uint32_t>(warp, instruction.operands[matrix + 1]);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      destination[lane] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16U;
    }
  }
}

void decode_ldmatrix(Decoder& decoder) {
  const int number = decoder.take_one_of({"x1", "x2", "x4"});
  if (number < 0 || !decoder.take("sync") || !decoder.take("aligned") || !decoder.take("m8n8") ||
      !decoder.take("b16")) {
    decoder.reject();
  }
  decoder.mode.space = decoder.take_space();
  decoder.mode.variant = decoder.take("trans") ? 1 : 0;
  decoder.mode.count = static_cast<uint8_t>(1 << number);
  const auto results = decoder.items(0);
  if (results.size() != decoder.mode.count) decoder.reject();
  const Decoder::Pointer pointer = decoder.pointer(1);
  decltype(Instruction::operands) slots{pointer.base};
  for (size_t i = 0; i < results.size(); ++i)
    slots[i + 1] = decoder.destination(results[i], Type::b32);
  Instruction& instruction = decoder.emit(load_matrices);
  instruction.operands = slots;
  instruction.offset = pointer.offset;
}

void decode_movmatrix(Decoder& decoder) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "trans", "b16"}) {
    if (!decoder.take(modifier)) decoder.reject();
  }
  const Handler run = [](Warp& warp, const Instruction& instruction) {
    meet_as_whole_warp(warp);
    const Lanes<uint32_t> source(warp, instruction.operands[1]);
    const auto at = [&](uint32_t row, uint32_t column) {
      return source[4 * row + column / 2] >> (column % 2 * 16) & 0xffffU;
    };
    Values<uint32_t> values;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4) << 16U;
    }
    write_lanes<uint32_t>(warp, instruction.operands[0], values);
  };
  decoder.emit_plain(run, Type::b32, {Type::b32});
}

}  // namespace

Opcodes matrix_opcodes() {
  return {{"mma", decode_mma}, {"ldmatrix", decode_ldmatrix}, {"movmatrix", decode_movmatrix}};
}

}  // namespace fusecheck::emulator
