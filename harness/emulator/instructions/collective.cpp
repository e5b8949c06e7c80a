// Instructions that a group of threads executes together: shuffles, votes and barriers.
#include <algorithm>

#include "harness/emulator/checkers/sync.h"
#include "harness/emulator/events.h"
#include "harness/emulator/instructions/floats.h"
#include "harness/emulator/instructions/lanes.h"
#include "harness/emulator/instructions/opcodes.h"
#include "harness/emulator/limits.h"
#include "harness/emulator/synchronization.h"

namespace fusecheck::emulator {
namespace {

// Shows operands[1] to the other lanes, which may arrive later and at another instruction.
template <class T>
struct Publish {
  void operator()(Warp& warp, const Instruction& instruction) const {
    const Lanes<T> values(warp, instruction.operands[1]);
    const Mask active = warp.active;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const uint64_t keep = 0 - static_cast<uint64_t>(has_lane(active, lane));
      warp.exchange[lane] = (uint64_t{values[lane]} & keep) | (warp.exchange[lane] & ~keep);
    }
  }
};

// The member mask is a collective's last operand.
Instruction& emit_collective(Decoder& decoder, Handler run, Type type,
                             std::initializer_list<Slot> slots) {
  if (!decoder.take("sync")) decoder.reject();
  const Slot members = decoder.source(decoder.operand_count() - 1, Type::b32);
  const ptx::Operand& mask = decoder.operand(decoder.operand_count() - 1);
  decoder.mode.names_all_lanes =
      mask.kind == ptx::Operand::Kind::integer && static_cast<Mask>(mask.bits) == kAllLanes;
  Instruction& instruction = decoder.emit(run, slots);
  instruction.flow = Flow::collective;
  instruction.members = members;
  instruction.before = type == Type::pred
                           ? handler(Publish<bool>{})
                           : for_word(type, []<class T>(T) { return handler(Publish<T>{}); });
  return instruction;
}

// The optional predicate of a `d|p` destination.
Slot second_destination(Decoder& decoder) {
  const auto results = decoder.items(0);
  return results.size() > 1 ? decoder.destination(results[1], Type::pred) : decoder.scratch();
}

enum class Direction : uint8_t { up, down, butterfly, index };

// The distance of a butterfly in which all 32 lanes trade over one power of two, as in a reduction,
// or else zero. Such a shuffle takes a few vector instructions, and nothing need be published.
uint32_t distance_of_pairs(Warp& warp, const Instruction& instruction) {
  const Lanes<uint32_t> distances(warp, instruction.operands[2]);
  const Lanes<uint32_t> limits(warp, instruction.operands[3]);
  const Lanes<Mask> members(warp, instruction.members);
  const uint32_t distance = distances[0];
  uint32_t strays = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    strays |= (distances[lane] ^ distance) | (limits[lane] ^ (kWarpSize - 1)) | ~members[lane];
  const bool fits = distance < kWarpSize && std::has_single_bit(distance);
  return fits && strays == 0 && warp.active == kAllLanes ? distance : 0;
}

template <uint32_t Distance = kWarpSize / 2>
void trade_in_pairs(Warp& warp, const Instruction& instruction, uint32_t distance) {
  if constexpr (Distance > 1) {
    if (distance != Distance) return trade_in_pairs<Distance / 2>(warp, instruction, distance);
  }
  Values<uint32_t> values;
  std::copy_n(words<uint32_t>(warp, instruction.operands[1]), kWarpSize, values.begin());
  uint32_t* result = words<uint32_t>(warp, instruction.operands[0]);
#pragma GCC unroll 32
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) result[lane] = values[lane ^ Distance];
  write_predicate(warp, instruction.operands[4], kAllLanes);
}

struct PublishUnlessTraded {
  void operator()(Warp& warp, const Instruction& instruction) const {
    if (distance_of_pairs(warp, instruction) == 0) Publish<uint32_t>{}(warp, instruction);
  }
};

// Operands: result, value, lane or distance, clamp and segment, in-range predicate.
template <Direction Way>
struct Shuffle {
  void operator()(Warp& warp, const Instruction& instruction) const {
    if constexpr (Way == Direction::butterfly) {
      if (const uint32_t distance = distance_of_pairs(warp, instruction); distance != 0)
        return trade_in_pairs(warp, instruction, distance);
    }
    const Lanes<int32_t> selectors(warp, instruction.operands[2]);
    const Lanes<int32_t> limits(warp, instruction.operands[3]);
    Values<uint32_t> sources;
    Values<bool> in_range;
    for (int32_t lane = 0; lane < static_cast<int32_t>(kWarpSize); ++lane) {
      const int32_t selector = selectors[lane] & 31;
      const int32_t segment = (limits[lane] >> 8) & 31;
      const int32_t limit = (lane & segment) | (limits[lane] & 31 & ~segment);
      int32_t source = (lane & segment) | (selector & ~segment);
      if (Way == Direction::up) source = lane - selector;
      if (Way == Direction::down) source = lane + selector;
      if (Way == Direction::butterfly) source = lane ^ selector;
      in_range[lane] = (Way == Direction::up ? source >= limit : source <= limit) ? 1 : 0;
      sources[lane] = in_range[lane] != 0 ? source : lane;
    }
    const Mask replaced = check_shuffle_sources(warp, instruction, sources);
    for (uint32_t& source : sources) source = static_cast<uint32_t>(warp.exchange[source]);
    for_each_lane(replaced, [&](uint32_t lane) {
      sources[lane] = announce::undefined_byte(warp) * 0x01010101U;
    });
    write_lanes<uint32_t>(warp, instruction.operands[0], sources);
    write_lanes<bool>(warp, instruction.operands[4], in_range);
  }
};

void decode_shfl(Decoder& decoder) {
  const std::array<Handler, 4> shuffles{
      handler(Shuffle<Direction::up>{}), handler(Shuffle<Direction::down>{}),
      handler(Shuffle<Direction::butterfly>{}), handler(Shuffle<Direction::index>{})};
  const int way = decoder.take_one_of({"up", "down", "bfly", "idx"});
  const Type type = decoder.take_type();
  if (way < 0 || size_of(type) != 4) decoder.reject();
  Instruction& instruction = emit_collective(
      decoder, shuffles[way], type,
      {decoder.destination(decoder.items(0)[0], type), decoder.source(1, type),
       decoder.source(2, type), decoder.source(3, type), second_destination(decoder)});
  if (static_cast<Direction>(way) == Direction::butterfly)
    instruction.before = handler(PublishUnlessTraded{});
}

// Sets each active lane's result to `f(lane, its living members)`.
template <class Result, class F>
void for_each_member(Warp& warp, const Instruction& instruction, Slot result, F f) {
  Values<Result> values{};
  for_each_lane(warp.active, [&](uint32_t lane) {
    values[lane] = f(lane, warp.registers[instruction.members + lane] & warp.alive);
  });
  write_lanes<Result>(warp, result, values);
}

Mask lanes_holding(const Warp& warp, uint64_t value) {
  Mask lanes = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    lanes |= warp.exchange[lane] == value ? kLaneBits[lane] : 0;
  }
  return lanes;
}

void run_vote(Warp& warp, const Instruction& instruction) {
  const Mask votes = lanes_holding(warp, 1);
  const Slot result = instruction.operands[0];
  if (instruction.mode.variant == 3) {
    for_each_member<uint32_t>(warp, instruction, result,
                              [&](uint32_t, Mask members) { return votes & members; });
    return;
  }
  for_each_member<bool>(warp, instruction, result, [&](uint32_t, Mask members) {
    const bool all = (votes & members) == members;
    const bool any = (votes & members) != 0;
    return std::array{all, any, all || !any}[instruction.mode.variant];
  });
}

void decode_vote(Decoder& decoder) {
  const int question = decoder.take_one_of({"all", "any", "uni", "ballot"});
  if (question < 0) decoder.reject();
  decoder.mode.variant = static_cast<uint8_t>(question);
  emit_collective(decoder, run_vote, Type::pred,
                  {decoder.destination(0, decoder.take_type()), decoder.source(1, Type::pred)});
}

void run_match(Warp& warp, const Instruction& instruction) {
  const bool needs_all = instruction.mode.variant == 1;
  const auto matching = [&](uint32_t lane, Mask members) {
    const Mask same = lanes_holding(warp, warp.exchange[lane]) & members;
    return needs_all && same != members ? 0 : same;
  };
  for_each_member<bool>(warp, instruction, instruction.operands[2],
                        [&](uint32_t lane, Mask members) { return matching(lane, members) != 0; });
  for_each_member<uint32_t>(warp, instruction, instruction.operands[0], matching);
}

void decode_match(Decoder& decoder) {
  decoder.mode.variant = static_cast<uint8_t>(decoder.take_one_of({"any", "all"}));
  const Type type = decoder.take_type();
  emit_collective(decoder, run_match, type,
                  {decoder.destination(decoder.items(0)[0], Type::b32), decoder.source(1, type),
                   second_destination(decoder)});
}

template <class T>
void run_redux(Warp& warp, const Instruction& instruction) {
  for_each_member<uint32_t>(
      warp, instruction, instruction.operands[0], [&](uint32_t self, Mask members) {
        auto total = static_cast<T>(warp.exchange[self]);
        for_each_lane(members & ~kLaneBits[self], [&](uint32_t lane) {
          const auto value = static_cast<T>(warp.exchange[lane]);
          const auto sum = static_cast<T>(to_word(total) + to_word(value));
          total = std::array<T, 6>{
              sum,           std::min(total, value), std::max(total, value),
              total & value, total | value,          total ^ value}[instruction.mode.variant];
        });
        return to_word(total);
      });
}

// With `saturate` a NaN wins, and with `relu` the magnitudes are compared.
template <bool Largest>
void run_float_redux(Warp& warp, const Instruction& instruction) {
  const Mode& mode = instruction.mode;
  Mask last = 0;
  uint32_t result = 0;
  for_each_member<uint32_t>(
      warp, instruction, instruction.operands[0], [&](uint32_t, Mask members) {
        if (std::exchange(last, members) == members) return result;
        float total = NAN;
        bool has_nan = false;
        for_each_lane(members, [&](uint32_t lane) {
          const auto value = std::bit_cast<float>(static_cast<uint32_t>(warp.exchange[lane]));
          has_nan = has_nan || std::isnan(value);
          total = extreme<Largest>(total, mode.relu ? std::fabs(value) : value);
        });
        return result = to_word(finished(has_nan && mode.saturate ? NAN : total, Mode{}));
      });
}

void decode_float_redux(Decoder& decoder) {
  const int largest = decoder.take_one_of({"min", "max"});
  if (largest < 0) decoder.reject();
  decoder.mode.relu = decoder.take("abs");
  decoder.mode.saturate = decoder.take("NaN");
  emit_collective(decoder, largest == 1 ? run_float_redux<true> : run_float_redux<false>, Type::b32,
                  {decoder.destination(0, Type::f32), decoder.source(1, Type::f32)});
}

void decode_redux(Decoder& decoder) {
  if (decoder.take("f32")) return decode_float_redux(decoder);
  const int operation = decoder.take_one_of({"add", "min", "max", "and", "or", "xor"});
  const Type type = decoder.take_type();
  if (operation < 0 || !is_integer(type) || size_of(type) != 4) decoder.reject();
  decoder.mode.variant = static_cast<uint8_t>(operation);
  emit_collective(decoder, is_signed(type) ? run_redux<int32_t> : run_redux<uint32_t>, type,
                  {decoder.destination(0, type), decoder.source(1, type)});
}

void decode_activemask(Decoder& decoder) {
  const Handler run = [](Warp& warp, const Instruction& instruction) {
    Values<uint32_t> values;
    values.fill(warp.active);
    write_lanes<uint32_t>(warp, instruction.operands[0], values);
  };
  decoder.emit_plain(run, decoder.take_type(), {});
}

void run_elect(Warp& warp, const Instruction& instruction) {
  const auto leader = [](uint32_t, Mask members) -> uint32_t { return std::countr_zero(members); };
  for_each_member<uint32_t>(warp, instruction, instruction.operands[0], leader);
  for_each_member<bool>(warp, instruction, instruction.operands[2],
                        [&](uint32_t lane, Mask members) { return leader(lane, members) == lane; });
}

void decode_elect(Decoder& decoder) {
  emit_collective(
      decoder, run_elect, Type::pred,
      {decoder.destination(decoder.items(0)[0], Type::b32), 0, second_destination(decoder)});
}

// A warp that asks for more registers waits until others of its block have given enough of them up.
// The block has only those that it was launched with.
void keep_registers(Warp& warp, const Instruction& instruction) {
  const Grid& grid = *warp.block->grid;
  const uint32_t at_launch = registers_at_launch(grid.program, grid.launch);
  int64_t spare = at_launch - static_cast<int64_t>(instruction.offset);
  for (const Warp& other : warp.block->warps) {
    // A multiprocessor has four register files, and warps take them in turn.
    if (&other == &warp || other.index % 4 != warp.index % 4) continue;
    if (other.alive == 0) {
      spare += at_launch;
    } else if (other.kept_registers != 0) {
      spare += int64_t{at_launch} - other.kept_registers;
    }
  }
  warp.blocked = instruction.mode.variant == 1 && spare < 0;
  if (!warp.blocked) warp.kept_registers = static_cast<uint32_t>(instruction.offset);
}

void decode_setmaxnreg(Decoder& decoder) {
  decoder.mode.variant = static_cast<uint8_t>(decoder.take_one_of({"dec", "inc"}));
  decoder.ignore({"sync", "aligned", "u32"});
  Instruction& instruction = decoder.emit(keep_registers);
  instruction.flow = Flow::blocking;
  instruction.offset = decoder.operand(0).bits;
}

// A relaxed arrival is taken as a release too.
void decode_cluster_barrier(Decoder& decoder) {
  decoder.ignore({"aligned", "release", "relaxed", "acquire"});
  if (decoder.take("arrive")) {
    decoder.emit([](Warp& warp, const Instruction&) { arrive_at_cluster_barrier(warp); });
  } else if (decoder.take("wait")) {
    decoder.emit([](Warp& warp, const Instruction&) { wait_at_cluster_barrier(warp); }).flow =
        Flow::blocking;
  }
}

void decode_barrier(Decoder& decoder) {
  if (decoder.take("cluster")) return decode_cluster_barrier(decoder);
  if (decoder.take("warp")) {
    emit_collective(decoder, [](Warp&, const Instruction&) {}, Type::pred, {});
    return;
  }
  decoder.take("cta");
  decoder.mode.aligned = decoder.take("aligned") || decoder.opcode() == "bar";
  const bool reduces = decoder.take("red");
  const int operation = decoder.take_one_of({"sync", "arrive", "popc", "and", "or"});
  if (operation < 0 || reduces != (operation >= 2)) decoder.reject();
  decoder.mode.variant = static_cast<uint8_t>(operation);  // in the order of BarrierOperation

  const size_t id = reduces ? 1 : 0;
  const size_t last = decoder.operand_count() - 1;
  const bool has_count = last == (reduces ? 3 : 1);
  const Slot zero = decoder.literal(0, Type::u32);
  decoder
      .emit(nullptr,
            {decoder.source(id, Type::u32), has_count ? decoder.source(id + 1, Type::u32) : zero,
             reduces ? decoder.source(last, Type::pred) : zero,
             reduces ? decoder.destination(0, decoder.take_type()) : decoder.scratch()})
      .flow = Flow::barrier;
}

}  // namespace

Opcodes collective_opcodes() {
  return {{"shfl", decode_shfl},
          {"vote", decode_vote},
          {"match", decode_match},
          {"redux", decode_redux},
          {"activemask", decode_activemask},
          {"elect", decode_elect},
          {"setmaxnreg", decode_setmaxnreg},
          {"bar", decode_barrier},
          {"barrier", decode_barrier}};
}

}  // namespace fusecheck::emulator
