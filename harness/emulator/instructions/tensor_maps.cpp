// Tensor maps that a kernel builds or changes itself.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/synchronization.h"
#include "harness/emulator/tensor_map.h"

namespace fusecheck::emulator {
namespace {

enum class Field : uint8_t {
  address,
  stride,
  size,
  box,
  step,
  rank,
  element,
  interleave,
  swizzle,
  fill,
  atomicity
};

void set_field(TensorMap& map, Field field, size_t dimension, uint64_t value) {
  const auto word = static_cast<uint32_t>(value);
  const auto byte = static_cast<uint8_t>(value);
  switch (field) {
    case Field::address: map.address = value; break;
    case Field::stride: map.strides[std::min(dimension, map.strides.size() - 1)] = value; break;
    case Field::size: map.last_indices[dimension] = word - 1; break;
    case Field::box: map.box[dimension] = word; break;
    case Field::step: map.steps[dimension] = word; break;
    case Field::rank: map.last_dimension = byte; break;
    case Field::element: map.element = static_cast<TensorElement>(byte); break;
    case Field::interleave: map.interleave = byte; break;
    case Field::swizzle: map.swizzle = byte; break;
    case Field::fill: map.fills_nan = byte; break;
    case Field::atomicity: map.atomicity = byte; break;
  }
}

// Operands: address, value. The variant is the field, and the count its dimension.
template <class T>
void replace_field(Warp& warp, const Instruction& instruction) {
  const Mode& mode = instruction.mode;
  const auto field = static_cast<Field>(mode.variant);
  if (field == Field::stride && mode.count == kMaxTensorRank - 1) return;  // which no rank has
  for_each_lane(warp.active, [&](uint32_t lane) {
    std::byte* bytes =
        resolve_one(warp, lane, mode.space, words<uint64_t>(warp, instruction.operands[0])[lane],
                    kTensorMapBytes, 64);
    TensorMap map = read_tensor_map(bytes);
    set_field(map, field, mode.count, words<T>(warp, instruction.operands[1])[lane]);
    std::memcpy(bytes, &map, sizeof(map));
  });
}

// Operands: where to in global memory, and where from in shared memory.
void publish_map(Warp& warp, const Instruction& instruction) {
  order_lanes(warp);
  const auto lane = static_cast<uint32_t>(std::countr_zero(warp.active));
  const auto at = [&](size_t operand, Space space) {
    return resolve_one(warp, lane, space,
                       words<uint64_t>(warp, instruction.operands[operand])[lane], kTensorMapBytes,
                       64);
  };
  std::memcpy(at(0, Space::global), at(1, Space::shared), kTensorMapBytes);
  announce::release(warp, instruction.mode.scope);
}

void decode_tensormap(Decoder& decoder) {
  if (decoder.take("cp_fenceproxy")) {
    take_scope(decoder, Scope::grid);
    decoder.ignore({""});
    decoder.emit_flow(Flow::converge);
    decoder.emit(publish_map, {decoder.address(0), decoder.address(1)});
    return;
  }
  const int field = decoder.take_one_of({"global_address", "global_stride", "global_dim", "box_dim",
                                         "element_stride", "rank", "elemtype", "interleave_layout",
                                         "swizzle_mode", "fill_mode", "swizzle_atomicity"});
  const size_t last = decoder.operand_count() - 1;
  const uint64_t dimension = last == 2 ? decoder.operand(1).bits : 0;
  if (field < 0 || dimension >= kMaxTensorRank || !decoder.take("replace") ||
      !decoder.take("tile") || !decoder.take("b1024"))
    decoder.reject();
  decoder.mode.space = decoder.take_space();
  decoder.mode.variant = static_cast<uint8_t>(field);
  decoder.mode.count = static_cast<uint8_t>(dimension);
  const Type type = decoder.take_type();
  decoder.emit(for_word(type, []<class T>(T) -> Handler { return replace_field<T>; }),
               {decoder.address(0), decoder.source(last, type)});
}

}  // namespace

Opcodes tensor_map_opcodes() { return {{"tensormap", decode_tensormap}}; }

}  // namespace fusecheck::emulator
