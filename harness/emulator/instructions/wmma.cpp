// wmma. Its fragments are opaque, so all that matters is that these three instructions agree. A 16
// by 16 accumulator still has the layout of hardware, which some kernels count on.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

enum class WmmaElement : uint8_t { f16, bf16, tf32, s8, u8, f32, s32 };

// Kept in front of its registers, in the program's long operands.
struct Fragment {
  uint32_t rows;
  uint32_t columns;
  WmmaElement element;
  uint32_t registers;
  bool accumulates;
  const Slot* slots = nullptr;

  static constexpr size_t kHeader = 5;
  static Fragment at(const Slot*& next) {
    const Fragment fragment{next[0], next[1],      static_cast<WmmaElement>(next[2]),
                            next[3], next[4] != 0, next + kHeader};
    next += kHeader + fragment.registers;
    return fragment;
  }

  uint32_t bytes() const {
    return std::array{2U, 2U, 4U, 1U, 1U, 4U, 4U}[static_cast<size_t>(element)];
  }
  uint32_t count() const { return registers * 4 / bytes(); }

  // Where a lane's i-th element is in the matrix, row by row. Some are held twice.
  uint32_t position(uint32_t lane, uint32_t i) const {
    if (!accumulates || rows != columns) return (i * kWarpSize + lane) % (rows * columns);
    return (lane / 4 + i / 2 % 2 * 8) * columns + lane % 4 * 2 + i % 2 + i / 4 * 8;
  }

  std::byte* held(Warp& warp, uint32_t lane, uint32_t i) const {
    return reinterpret_cast<std::byte*>(&warp.registers[slots[i * bytes() / 4] + lane]) +
           i * bytes() % 4;
  }

  std::array<double, 512> read(Warp& warp) const {
    std::array<double, 512> matrix{};
    for (uint32_t i = 0; i < count() * kWarpSize; ++i) {
      uint32_t bits = 0;
      std::memcpy(&bits, held(warp, i % kWarpSize, i / kWarpSize), bytes());
      matrix[position(i % kWarpSize, i / kWarpSize)] = number(bits);
    }
    return matrix;
  }

  double number(uint32_t bits) const {
    switch (element) {
      case WmmaElement::f16: return decode_float(bits, kFloat16);
      case WmmaElement::bf16: return decode_float(bits, kBfloat16);
      case WmmaElement::tf32: return std::bit_cast<float>(bits & 0xffffe000U);
      case WmmaElement::s8: return static_cast<int8_t>(bits);
      case WmmaElement::f32: return std::bit_cast<float>(bits);
      default: return static_cast<int32_t>(bits);
    }
  }
};

const Slot* long_operands(const Warp& warp, const Instruction& instruction) {
  return &warp.block->grid->program.long_operands[instruction.target];
}

// Operands: address, and the distance between rows or, with variant 1, between columns.
template <bool Stores>
void transfer(Warp& warp, const Instruction& instruction) {
  meet_as_whole_warp(warp);
  const Slot* next = long_operands(warp, instruction);
  const Fragment fragment = Fragment::at(next);
  const uint64_t base = Lanes<uint64_t>(warp, instruction.operands[0])[0] + instruction.offset;
  const uint64_t stride = Lanes<uint32_t>(warp, instruction.operands[1])[0];
  for (uint32_t i = 0; i < fragment.count(); ++i) {
    Access access{instruction.mode.space, fragment.bytes(), fragment.bytes(), Stores};
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const uint64_t row = fragment.position(lane, i) / fragment.columns;
      const uint64_t column = fragment.position(lane, i) % fragment.columns;
      access.addresses[lane] =
          base + fragment.bytes() * (instruction.mode.variant == 1 ? column * stride + row
                                                                   : row * stride + column);
    }
    translate(warp, access);
    warp.block->grid->sanitizer.observe(warp, instruction, access);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      std::byte* memory = host_pointer<std::byte>(access, lane);
      std::byte* held = fragment.held(warp, lane, i);
      std::memcpy(Stores ? memory : held, Stores ? held : memory, fragment.bytes());
    }
  }
  order_lanes(warp);
}

void multiply(Warp& warp, const Instruction& instruction) {
  meet_as_whole_warp(warp);
  const Slot* next = long_operands(warp, instruction);
  const std::array fragments{Fragment::at(next), Fragment::at(next), Fragment::at(next),
                             Fragment::at(next)};
  const auto& [d, a, b, c] = fragments;
  const std::array matrices{a.read(warp), b.read(warp), c.read(warp)};
  for (uint32_t i = 0; i < d.count() * kWarpSize; ++i) {
    const uint32_t at = d.position(i % kWarpSize, i / kWarpSize);
    double sum = matrices[2][at];
    for (uint32_t k = 0; k < a.columns; ++k)
      sum +=
          matrices[0][at / d.columns * a.columns + k] * matrices[1][k * d.columns + at % d.columns];
    uint32_t bits =
        d.element == WmmaElement::f16 ? pack_half(sum, Mode{}) : to_word(static_cast<float>(sum));
    if (d.element == WmmaElement::s32) {
      bits = static_cast<uint32_t>(static_cast<int64_t>(
          instruction.mode.saturate ? std::clamp<double>(sum, INT32_MIN, INT32_MAX) : sum));
    }
    std::memcpy(d.held(warp, i % kWarpSize, i / kWarpSize), &bits, d.bytes());
  }
}

WmmaElement take_element(Decoder& decoder) {
  const int element = decoder.take_first_of({"f16", "bf16", "tf32", "s8", "u8", "f32", "s32"});
  if (element < 0) decoder.reject();
  return static_cast<WmmaElement>(element);
}

// `which` is 0 for A, 1 for B and 2 for an accumulator.
Fragment add_fragment(Decoder& decoder, size_t position, int which, std::array<uint32_t, 3> shape,
                      WmmaElement element, bool written) {
  const auto [m, n, k] = shape;
  const auto items = decoder.items(position);
  const Fragment fragment{which == 1 ? k : m, which == 0 ? k : n, element,
                          static_cast<uint32_t>(items.size()), which == 2};
  const uint32_t held = fragment.count() * kWarpSize;
  if (items.size() > 8 || held < fragment.rows * fragment.columns || (which == 2 && held != m * n))
    decoder.reject();
  std::vector<Slot> slots{fragment.rows, fragment.columns, static_cast<Slot>(element),
                          fragment.registers, which == 2 ? 1U : 0U};
  for (const ptx::Operand& item : items)
    slots.push_back(written ? decoder.destination(item, Type::b32)
                            : decoder.source(item, Type::b32));
  std::ranges::copy(slots, std::back_inserter(decoder.linker().program().long_operands));
  return fragment;
}

void decode_wmma(Decoder& decoder) {
  constexpr std::array<std::array<uint32_t, 3>, 4> shapes{
      {{16, 16, 16}, {8, 32, 16}, {32, 8, 16}, {16, 16, 8}}};
  const int shape = decoder.take_one_of({"m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8"});
  const int verb = decoder.take_one_of({"load", "store", "mma"});
  if (shape < 0 || verb < 0 || !decoder.take("sync")) decoder.reject();
  decoder.take("aligned");
  Program& program = decoder.linker().program();
  const auto first = static_cast<uint32_t>(program.long_operands.size());
  if (verb == 2) {
    decoder.ignore({"row", "col"});
    decoder.mode.saturate = decoder.take("satfinite");
    // With f16 factors only the types of D and C are given.
    std::array types{take_element(decoder), WmmaElement::f16, WmmaElement::f16,
                     take_element(decoder)};
    if (types[3] != WmmaElement::f16 && types[3] != WmmaElement::f32)
      types = {types[0], types[3], take_element(decoder), take_element(decoder)};
    program.uses_tf32 = program.uses_tf32 || types[1] == WmmaElement::tf32;
    for (int i = 0; i < 4; ++i)
      add_fragment(decoder, i, (i + 2) % 3, shapes[shape], types[i], i == 0);
    decoder.emit(multiply).target = first;
    return;
  }
  const int which = std::min(decoder.take_one_of({"a", "b", "c", "d"}), 2);
  const int layout = decoder.take_one_of({"row", "col"});
  if (which < 0 || layout < 0) decoder.reject();
  decoder.mode.space = decoder.take_space();
  decoder.mode.variant = static_cast<uint8_t>(layout);
  const Fragment fragment =
      add_fragment(decoder, verb, which, shapes[shape], take_element(decoder), verb == 0);
  const Decoder::Pointer pointer = decoder.pointer(1 - verb);
  const Slot stride =
      decoder.operand_count() > 2
          ? decoder.source(2, Type::u32)
          : decoder.literal(layout == 0 ? fragment.columns : fragment.rows, Type::u32);
  Instruction& instruction =
      decoder.emit(verb == 0 ? transfer<false> : transfer<true>, {pointer.base, stride});
  instruction.offset = pointer.offset;
  instruction.target = first;
}

}  // namespace

Opcodes wmma_opcodes() { return {{"wmma", decode_wmma}}; }

}  // namespace fusecheck::emulator
