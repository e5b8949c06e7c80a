// tcgen05.mma. It is done as it is issued, a strip of tensor memory at a time.
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/tcgen05/product_shape.h"

namespace fusecheck::emulator {
namespace {

// A mask of lanes is in the long operands.
enum ProductOperand : uint8_t {
  kSums,
  kLeftSide,
  kRightSide,
  kShape,
  kAccumulates,
  kLeftScales,
  kRightScales,
  kColumnMask
};

// 16 rows of A, or some columns of B, as one or the other way of summing wants them.
struct Operands {
  Factors plain;
  Fp4Factors fp4;
  std::vector<uint32_t> scales;  // that they were decoded with
};

class TensorProduct {
 public:
  explicit TensorProduct(const TensorOperation& operation)
      : operation_(operation),
        form_(std::bit_cast<ProductForm>(operation.instruction.offset)),
        shape_(read_shape(operation, form_, operation.word(slot(kShape)))),
        access_(operation.issue.warp, operation.instruction, operation.issue.lane),
        blocks_(operation.blocks()),
        // Fewer rows than lanes leave half of each warp's lanes unused, or else are repeated for
        // further columns.
        is_spread_(shape_.rows == 64 && blocks_.size() == 1 && !form_.is_stationary),
        repeats_(is_spread_ ? 1 : 128 / shape_.rows),
        parts_(std::max<uint32_t>(repeats_, blocks_.size())),
        part_columns_(shape_.columns / parts_) {
    access_.issue.unit = announce::unit(operation.issue.warp, TensorWork::products);
  }

  void run() {
    const TensorAddress sums = address(kSums);
    if (sums.lane != 0 && !(is_spread_ && sums.lane == kStripLanes))
      operation_.fail(FaultKind::bounds, "issues a product whose sums start at lane " +
                                             std::to_string(sums.lane) +
                                             " of tensor memory, where they do not fit");
    if (form_.masks_columns && operation_.long_word(slot(kColumnMask)) >> 39U != 0)
      unsupported("a tcgen05.mma.ws that masks or shifts columns");
    for (uint32_t part = 0; part < parts_; ++part) read_right(part);
    for (Block& block : blocks_) {
      for (uint32_t strip = sums.lane / kStripLanes; strip < kStrips; strip += is_spread_ ? 2 : 1)
        multiply_strip(block, strip, sums.column);
      for (uint32_t quarter = 0; form_.shifts_left && quarter < 4; ++quarter)
        shift_lanes(operation_, block, quarter, address(kLeftSide).column);
    }
  }

 private:
  Slot slot(ProductOperand operand) const { return operation_.instruction.operands[operand]; }
  TensorAddress address(ProductOperand operand) const {
    return TensorAddress(operation_.long_word(slot(operand)));
  }
  bool is_fp4() const { return form_.kind >= ProductKind::mxf4; }

  static Operands& right(uint32_t part) {
    thread_local std::array<Operands, 4> parts;
    return parts[part];
  }

  void decode(Operands& operands, const ProductSide& side, bool is_left) const {
    if (is_fp4())
      return operands.fp4.decode(operands.plain.bits, operands.scales, shape_.scaling, is_left,
                                 side.negated);
    operands.plain.decode(side.factor, side.negated);
    if (form_.scales != 0) operands.plain.scale(operands.scales, is_left);
  }

  // Each block of a pair has half of B.
  void read_right(uint32_t part) {
    const Block& owner = blocks_[part % blocks_.size()];
    read_tile(access_, operation_.descriptor(slot(kRightSide), owner), shape_.right.storage,
              {blocks_.size() == 1 ? part * part_columns_ : 0, part_columns_, false},
              right(part).plain.bits);
    right(part).scales.clear();
    if (form_.scales == 0) decode(right(part), shape_.right, false);
  }

  void read_left(Block& block, uint32_t strip, uint32_t first_row, Operands& left) {
    std::vector<uint32_t>& bits = left.plain.bits;
    if (form_.left_in_tensor_memory) {
      const uint32_t* words =
          operation_.read(block, {strip, {address(kLeftSide).column, kDepthBytes / 4}});
      const uint32_t size = shape_.left.storage.size;
      bits.resize(size_t{kProductRows} * kDepthBytes / size);
      for (size_t k = 0; k < kDepthBytes / size; ++k) {
        for (size_t row = 0; row < kProductRows; ++row)
          bits[k * kProductRows + row] =
              words[k * size / 4 * kStripLanes + row] >> (k * size % 4 * 8);
      }
    } else {
      read_tile(access_, operation_.descriptor(slot(kLeftSide), block), shape_.left.storage,
                {first_row, kProductRows, true}, bits);
    }
    if (form_.scales != 0) {
      const uint32_t* words =
          operation_.read(block, {strip, {address(kLeftScales).column + first_row / kWarpSize, 1}});
      left.scales.assign(words, words + kProductRows);
      for (uint32_t& scale : left.scales) scale >>= 8 * shape_.left.first_scale;
    }
    decode(left, shape_.left, true);
  }

  // Each warp's lanes have their own copy of B's scales, 32 in a column. They are nearly always
  // equal.
  void scale_right(Block& block, uint32_t strip, uint32_t part, uint32_t first) {
    thread_local std::vector<uint32_t> scales;
    scales.resize(part_columns_);
    for (uint32_t done = 0; done < part_columns_;) {
      const uint32_t n = first + done;
      const uint32_t* words = operation_.read(
          block,
          {strip / 2 * 2 + n / kStripLanes % 2, {address(kRightScales).column + n / kWarpSize, 1}});
      for (uint32_t lane = n % kStripLanes; lane < kStripLanes && done < part_columns_; ++lane)
        scales[done++] = words[lane] >> (8 * shape_.right.first_scale);
    }
    if (scales == right(part).scales) return;
    right(part).scales = scales;
    decode(right(part), shape_.right, false);
  }

  uint32_t masked_lanes(const Block& block, uint32_t strip) const {
    if (!form_.masks_lanes) return 0;
    const Slot* masks = long_operands(operation_.issue.warp, operation_.instruction);
    return operation_.word(masks[(&block - blocks_.data()) * 4 + strip / 2]) >>
               (strip % 2 * kStripLanes) &
           0xffffU;
  }

  void start_sums(const uint32_t* earlier, uint32_t* sums) const {
    const size_t count = size_t{part_columns_} * kStripLanes;
    if (earlier == nullptr) return void(std::fill_n(sums, count, 0));
    if (earlier != sums) std::copy_n(earlier, count, sums);
    const double factor = power_of_two(-form_.halvings);
    for (size_t i = 0; form_.halvings != 0 && i < count; ++i) {
      sums[i] = shape_.sum == Sum::f16
                    ? pack_half(unpack_half(sums[i], Mode{}) * factor, Mode{})
                    : to_word(static_cast<float>(std::bit_cast<float>(sums[i]) * factor));
    }
  }

  void add_product(Operands& left, Operands& part, uint32_t* sums) const {
    if (is_fp4()) return multiply_add(left.fp4, part.fp4, sums);
    const Product product{shape_.left.factor,
                          shape_.right.factor,
                          shape_.sum,
                          shape_.saturates,
                          static_cast<uint16_t>(part_columns_),
                          static_cast<uint16_t>(kDepthBytes / shape_.left.storage.size)};
    multiply_add(operation_.issue.warp.block->grid->profile.gpu, product, left.plain, part.plain,
                 sums);
  }

  void multiply_strip(Block& block, uint32_t strip, uint32_t first_column) {
    const uint32_t masked = masked_lanes(block, strip);
    if (masked == 0xffffU) return;
    const uint32_t strips = kStrips / repeats_;
    thread_local Operands left;
    read_left(block, strip, (is_spread_ ? strip / 2 : strip % strips) * kProductRows, left);
    const bool accumulates =
        has_lane(operation_.issue.warp.registers[slot(kAccumulates)], operation_.issue.lane);
    for (uint32_t i = 0; i < parts_ / repeats_; ++i) {
      const uint32_t part = strip / strips + i;
      if (form_.scales != 0 && (strip % 2 == 0 || right(part).scales.empty()))
        scale_right(block, strip, part, i * part_columns_);
      const TensorArea area{strip, {first_column + i * part_columns_, part_columns_}};
      const uint32_t* earlier = accumulates ? operation_.read(block, area) : nullptr;
      operation_.write(block, area, [&](uint32_t* sums) {
        const std::vector<uint32_t> kept(sums,
                                         sums + (masked == 0 ? 0 : part_columns_ * kStripLanes));
        start_sums(earlier, sums);
        add_product(left, right(part), sums);
        for (size_t at = 0; at < kept.size(); ++at) {
          if (has_lane(masked, at % kStripLanes)) sums[at] = kept[at];
        }
        return true;
      });
    }
  }

  const TensorOperation& operation_;
  ProductForm form_;
  ProductShape shape_;
  AsyncAccess access_;
  std::span<Block> blocks_;
  bool is_spread_;
  uint32_t repeats_;
  uint32_t parts_;  // of B's columns
  uint32_t part_columns_;
};

void run_tensor_product(Warp& warp, const Instruction& instruction) {
  for_each_lane(warp.active, [&](uint32_t lane) {
    const TensorOperation operation(warp, instruction, TensorWork::products, lane);
    TensorProduct(operation).run();
  });
}

uint8_t take_scale_count(Decoder& decoder, ProductKind kind) {
  if (decoder.take("block_scale") != (kind >= ProductKind::mxf8f6f4)) decoder.reject();
  if (kind < ProductKind::mxf8f6f4) return 0;
  const int usual = kind == ProductKind::mxf8f6f4 ? 1 : 2;
  const int named = decoder.take_one_of(
      {"scale_vec::1X", "scale_vec::2X", "scale_vec::4X", "block16", "block32"});
  const int count = named < 0 ? usual : std::array{1, 2, 4, 4, usual}[named];
  if (kind == ProductKind::mxf4nvf4 ? named < 0 || count == 1 : count != usual) decoder.reject();
  return static_cast<uint8_t>(count);
}

ProductForm take_form(Decoder& decoder) {
  const int kind = decoder.take_one_of({"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8",
                                        "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  if (kind < 0 || decoder.take("sp")) decoder.reject();
  ProductForm form{.kind = static_cast<ProductKind>(kind),
                   .left_in_tensor_memory = decoder.operand(1).kind == ptx::Operand::Kind::address,
                   .is_stationary = decoder.take("ws"),
                   .shifts_left = decoder.take("ashift")};
  form.scales = take_scale_count(decoder, form.kind);
  if ((form.is_stationary && (decoder.mode.pair || form.scales != 0)) ||
      (form.shifts_left && (!form.left_in_tensor_memory || form.is_stationary || form.scales != 0)))
    decoder.reject();
  // It lets a GPU keep a matrix that may not change anyway.
  decoder.ignore({form.is_stationary ? "collector::b" : "collector::a"});
  decoder.linker().program().uses_tf32 |= form.kind == ProductKind::tf32;
  return form;
}

}  // namespace

void decode_tensor_product(Decoder& decoder) {
  take_cta_group(decoder);
  ProductForm form = take_form(decoder);
  decltype(Instruction::operands) slots{
      decoder.address(0),
      form.left_in_tensor_memory ? decoder.address(1) : decoder.source(1, Type::b64),
      decoder.source(2, Type::b64), decoder.source(3, Type::b32)};
  size_t next = 4;
  std::vector<Slot> masks;
  if (form.scales != 0) {
    slots[kLeftScales] = decoder.address(next++);
    slots[kRightScales] = decoder.address(next++);
  } else if (!form.is_stationary && decoder.items(next).size() == (decoder.mode.pair ? 8 : 4)) {
    for (const ptx::Operand& mask : decoder.items(next++))
      masks.push_back(decoder.source(mask, Type::b32));
    form.masks_lanes = true;
  }
  slots[kAccumulates] = decoder.source(next++, Type::pred);
  if (next < decoder.operand_count() && form.is_stationary) {
    form.masks_columns = true;
    slots[kColumnMask] = decoder.source(next++, Type::b64);
  } else if (next < decoder.operand_count() && form.kind <= ProductKind::tf32 &&
             decoder.operand(next).bits < 16) {
    form.halvings = static_cast<uint8_t>(decoder.operand(next++).bits);
  }
  if (next != decoder.operand_count()) decoder.reject();
  Instruction& instruction = decoder.emit(run_tensor_product);
  instruction.operands = slots;
  instruction.offset = std::bit_cast<uint64_t>(form);
  instruction.target = decoder.add_long_operands(masks);
}

}  // namespace fusecheck::emulator
