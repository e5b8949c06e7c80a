// wmma. Its fragments are opaque, so all that matters is that these three instructions agree. A 16
// by 16 accumulator still has the layout of hardware, which some kernels count on.
#include "harness/emulator/block.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/fast_halves.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/instructions/tensor_core.h"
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

  // Each element's bits, a column after another, with at least `height` rows.
  std::vector<uint32_t> read(Warp& warp, uint32_t height) const {
    std::vector<uint32_t> matrix(size_t{height} * columns);
    for (uint32_t i = 0; i < count() * kWarpSize; ++i) {
      const uint32_t at = position(i % kWarpSize, i / kWarpSize);
      std::memcpy(&matrix[at % columns * height + at / columns],
                  held(warp, i % kWarpSize, i / kWarpSize), bytes());
    }
    return matrix;
  }
};

// CUDA asks for 32 bytes at the start, and 16 between rows. Hardware gets by with 16 for both, and
// with less only where a row is shorter.
void check_alignment(const Warp& warp, const Instruction& instruction, const Fragment& fragment,
                     uint64_t base, uint64_t stride) {
  const uint32_t line =
      (instruction.mode.variant == 1 ? fragment.rows : fragment.columns) * fragment.bytes();
  const uint32_t alignment = std::min(line, 16U);
  if (base % alignment == 0 && stride * fragment.bytes() % alignment == 0) return;
  throw Fault(FaultKind::misaligned, describe_thread(warp, 0) +
                                         " gives wmma a matrix whose rows, " +
                                         std::to_string(stride * fragment.bytes()) +
                                         " bytes apart, do not all start at a multiple of " +
                                         std::to_string(alignment) + " bytes");
}

// Operands: address, and the distance between rows or, with variant 1, between columns.
template <bool Stores>
void transfer(Warp& warp, const Instruction& instruction) {
  meet_as_whole_warp(warp);
  const Slot* next = long_operands(warp, instruction);
  const Fragment fragment = Fragment::at(next);
  const uint64_t base = Lanes<uint64_t>(warp, instruction.operands[0])[0] + instruction.offset;
  const uint64_t stride = Lanes<uint32_t>(warp, instruction.operands[1])[0];
  check_alignment(warp, instruction, fragment, base, stride);
  for (uint32_t i = 0; i < fragment.count(); ++i) {
    Access access{
        instruction.mode.space, fragment.bytes(), fragment.bytes(), Stores, false, kAllLanes};
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const uint64_t row = fragment.position(lane, i) / fragment.columns;
      const uint64_t column = fragment.position(lane, i) % fragment.columns;
      access.addresses[lane] =
          base + fragment.bytes() * (instruction.mode.variant == 1 ? column * stride + row
                                                                   : row * stride + column);
    }
    translate(warp, access);
    announce::access(warp, instruction, access);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      std::byte* memory = host_pointer<std::byte>(access, lane);
      std::byte* held = fragment.held(warp, lane, i);
      std::memcpy(Stores ? memory : held, Stores ? held : memory, fragment.bytes());
    }
  }
  order_lanes(warp);
}

// The 16 rows from `top` on.
std::vector<uint32_t> rows_from(const std::vector<uint32_t>& matrix, uint32_t height,
                                uint32_t top) {
  std::vector<uint32_t> part(matrix.size() / height * kProductRows);
  for (size_t i = 0; i < part.size(); ++i)
    part[i] = matrix[i / kProductRows * height + top + i % kProductRows];
  return part;
}

void multiply(Warp& warp, const Instruction& instruction) {
  meet_as_whole_warp(warp);
  const Slot* next = long_operands(warp, instruction);
  const std::array fragments{Fragment::at(next), Fragment::at(next), Fragment::at(next),
                             Fragment::at(next)};
  const auto& [d, a, b, c] = fragments;
  const auto factor = [](WmmaElement element) {
    using enum Factor;
    return std::array{f16, bf16, tf32, s8, u8}[static_cast<size_t>(element)];
  };
  const Sum floating =
      d.element == WmmaElement::f16 && c.element == d.element ? Sum::f16 : Sum::f32;
  const Product product{factor(a.element),
                        factor(b.element),
                        d.element == WmmaElement::s32 ? Sum::s32 : floating,
                        instruction.mode.saturate,
                        static_cast<uint16_t>(d.columns),
                        static_cast<uint16_t>(a.columns)};
  const uint32_t height = std::max(d.rows, kProductRows);
  const std::vector<uint32_t> left = a.read(warp, height);
  std::vector<uint32_t> sums = c.read(warp, height);
  if (c.element == WmmaElement::f16 && product.sum == Sum::f32)
    std::ranges::transform(sums, sums.begin(),
                           [](uint32_t bits) { return to_word(widen_float16(bits)); });
  Factors right{b.read(warp, b.rows)};
  right.decode(product.b);
  for (uint32_t top = 0; top < height; top += kProductRows) {
    Factors part{rows_from(left, height, top)};
    part.decode(product.a);
    std::vector<uint32_t> result = rows_from(sums, height, top);
    multiply_add(warp.block->grid->profile.gpu, product, part, right, result.data());
    for (size_t i = 0; i < result.size(); ++i)
      sums[i / kProductRows * height + top + i % kProductRows] = result[i];
  }
  for (uint32_t i = 0; i < d.count() * kWarpSize; ++i) {
    const uint32_t at = d.position(i % kWarpSize, i / kWarpSize);
    uint32_t bits = sums[at % d.columns * height + at / d.columns];
    if (d.element == WmmaElement::f16 && product.sum == Sum::f32)
      bits = narrow_to_float16(std::bit_cast<float>(bits));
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
  decoder.emit_flow(Flow::converge);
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
    if (std::max(types[1], types[2]) > WmmaElement::u8 ||
        (types[0] == WmmaElement::s32) != (std::min(types[1], types[2]) >= WmmaElement::s8) ||
        (types[1] >= WmmaElement::s8) != (types[2] >= WmmaElement::s8))
      decoder.reject();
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
