// Allocating and freeing tensor memory. The two blocks of a pair wait for each other at both.
#include "harness/emulator/limits.h"
#include "harness/emulator/synchronization.h"
#include "harness/emulator/tcgen05/common.h"

namespace fusecheck::emulator {
namespace {

constexpr uint32_t kFewestColumns = 32;

uint32_t count_of_columns(const TensorOperation& operation) {
  const uint32_t count = operation.word(operation.instruction.operands[1]);
  if (!std::has_single_bit(count) || count < kFewestColumns || count > kTensorColumns)
    operation.fail(FaultKind::trap,
                   "asks for " + std::to_string(count) +
                       " columns of tensor memory, which is no power of two from 32 to 512");
  return count;
}

// Whether an earlier block may be on the same multiprocessor, and hold the first columns.
bool shares_multiprocessor(const Block& any) {
  const Grid& grid = *any.grid;
  const uint64_t number = any.cluster->blocks[0].first_thread / (any.warps.size() * kWarpSize);
  return number >= grid.profile.multiprocessors &&
         resident_blocks(grid.program, grid.profile, grid.launch.block.volume(),
                         grid.launch.dynamic_shared_bytes, 2) > 1;
}

std::optional<Columns> find_room(std::span<Block> blocks, uint32_t count) {
  const bool from_end = count < kTensorColumns && shares_multiprocessor(blocks[0]);
  for (uint32_t step = 0; step < kTensorColumns; step += count) {
    const Columns room{from_end ? kTensorColumns - count - step : step, count};
    const auto overlaps = [&](const TensorAllocation& held) {
      return held.columns.first < room.end() && room.first < held.columns.end();
    };
    if (std::ranges::none_of(blocks, [&](Block& block) {
          return std::ranges::any_of(tensor_memory_of(block).state.allocations, overlaps);
        }))
      return room;
  }
  return std::nullopt;
}

std::string describe_request(const TensorRequest& request) {
  return (request.frees ? "frees " : "allocates ") + std::to_string(request.columns.count) +
         " columns";
}

// Serves the requests of all the operation's blocks, if each has made one.
void serve(const TensorOperation& operation, const TensorRequest& own) {
  for (Block& block : operation.blocks()) {
    const std::optional<TensorRequest>& other = tensor_memory_of(block).state.request;
    if (!other || other->is_served) return;
    if (other->frees != own.frees || other->columns != own.columns)
      operation.fail(FaultKind::sync,
                     describe_request(own) +
                         " of tensor memory, while the other block of its pair " +
                         describe_request(*other),
                     other->pc);
  }
  const std::optional<Columns> room =
      own.frees ? own.columns : find_room(operation.blocks(), own.columns.count);
  if (!room) return;
  for (Block& block : operation.blocks()) {
    TensorMemory& memory = tensor_memory_of(block);
    if (!memory.state.request) continue;
    TensorRequest& request = *memory.state.request;
    request.is_served = true;
    request.columns = *room;
    if (request.frees) continue;
    memory.state.allocations.push_back({*room, request.pc});
    for (uint32_t strip = 0; strip < kStrips; ++strip)
      std::fill_n(memory.at({strip, *room}), room->count * kStripLanes,
                  block.grid->profile.poison * 0x01010101U);
    announce::allocation(block, *room);
  }
}

// Gives the columns once the request is served, and until then blocks the warp. `make()` is called
// once.
template <class F>
std::optional<Columns> await_request(const TensorOperation& operation, F make) {
  Warp& warp = operation.issue.warp;
  meet_as_whole_warp(warp);
  std::optional<TensorRequest>& request = tensor_memory_of(*warp.block).state.request;
  if (!request) request = make();
  if (request->warp == warp.index && !request->is_served) serve(operation, TensorRequest(*request));
  warp.blocked = request->warp != warp.index || !request->is_served;
  if (warp.blocked) return std::nullopt;
  const Columns columns = request->columns;
  request.reset();
  return columns;
}

// Operands: where in shared memory the address goes, and the count.
void run_alloc(Warp& warp, const Instruction& instruction) {
  const TensorOperation operation(warp, instruction, TensorWork::stores);
  const std::optional<Columns> columns = await_request(operation, [&] {
    if (const std::optional<uint32_t> pc = tensor_memory_of(*warp.block).state.relinquished)
      operation.fail(FaultKind::trap,
                     "allocates tensor memory after its block has given up the right to", pc);
    return TensorRequest{false, {0, count_of_columns(operation)}, warp.index, warp.pc};
  });
  if (!columns) return;
  Access access{.space = Space::shared, .bytes = 4, .alignment = 4, .writes = true, .lanes = 1};
  access.addresses[0] = static_cast<uint32_t>(operation.long_word(instruction.operands[0]));
  translate(warp, access);
  announce::access(warp, instruction, access);
  *host_pointer<uint32_t>(access, 0) = columns->first;
  order_lanes(warp);
}

// A part of an allocation may be freed alone.
void take_away(const TensorOperation& operation, Columns columns) {
  std::vector<TensorAllocation>& held =
      tensor_memory_of(*operation.issue.warp.block).state.allocations;
  std::vector<TensorAllocation> kept;
  uint32_t freed = 0;
  for (const auto& [own, pc] : held) {
    const uint32_t first = std::clamp(columns.first, own.first, own.end());
    const uint32_t end = std::clamp(columns.end(), own.first, own.end());
    freed += end - first;
    if (first > own.first) kept.push_back({{own.first, first - own.first}, pc});
    if (end < own.end()) kept.push_back({{end, own.end() - end}, pc});
  }
  if (freed != columns.count || columns.first % kFewestColumns != 0)
    operation.fail(FaultKind::trap,
                   "frees " + std::to_string(columns.count) +
                       " columns of tensor memory from column " + std::to_string(columns.first) +
                       " on, which are not allocated",
                   held.empty() ? std::nullopt : std::optional(held.back().pc));
  held = std::move(kept);
}

// Operands: the address, and the count.
void run_dealloc(Warp& warp, const Instruction& instruction) {
  const TensorOperation operation(warp, instruction, TensorWork::stores);
  await_request(operation, [&] {
    const Columns columns{TensorAddress(operation.word(instruction.operands[0])).column,
                          count_of_columns(operation)};
    take_away(operation, columns);
    announce::deallocation(operation.issue, columns);
    return TensorRequest{true, columns, warp.index, warp.pc};
  });
}

}  // namespace

bool decode_tensor_allocation(Decoder& decoder) {
  const int which = decoder.take_one_of({"alloc", "dealloc", "relinquish_alloc_permit"});
  if (which < 0) return false;
  take_cta_group(decoder);
  take_whole_warp(decoder);
  if (which == 2) {
    decoder.emit([](Warp& warp, const Instruction&) {
      tensor_memory_of(*warp.block).state.relinquished = warp.pc;
    });
    return true;
  }
  if (!decoder.take("b32")) decoder.reject();
  if (which == 0) decoder.take("shared::cta");
  decoder
      .emit(which == 0 ? run_alloc : run_dealloc,
            {which == 0 ? decoder.address(0) : decoder.source(0, Type::b32),
             decoder.source(1, Type::u32)})
      .flow = Flow::blocking;
  return true;
}

}  // namespace fusecheck::emulator
