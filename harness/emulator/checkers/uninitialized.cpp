// Finds the places where a value that nobody wrote enters a kernel.
#include "harness/emulator/block.h"
#include "harness/emulator/checkers/sanitizer.h"

namespace fusecheck::emulator {
namespace {

// Sites that are not instructions.
constexpr uint32_t kLocalSite = 0xffffffff;
constexpr uint32_t kFirstRegisterSite = 0x80000000;

}  // namespace

void Sanitizer::check_unwritten(const Touch& touch, Access& access) {
  const Grid& grid = *touch.warp.block->grid;
  if (const Range* range = touch.place.range; range != nullptr &&
                                              touch.address >= range->written.begin &&
                                              touch.address < range->written.end)
    return;
  auto* bytes = std::bit_cast<std::byte*>(touch.address);
  if (std::any_of(bytes, bytes + touch.bytes,
                  [&](std::byte b) { return b != std::byte{grid.profile.poison}; }))
    return;
  const uint32_t lane = touch.visit.thread % kWarpSize;
  const bool replaced = undefined(grid.program, touch.warp.pc, [&] {
    const Range* range = touch.place.range;
    const std::string byte =
        range != nullptr ? "byte " + std::to_string(touch.address - range->begin) + " of " : "";
    return Suspect{Suspicion::uninitialized,
                   describe_thread(touch.warp, access, lane) + " reads " + byte +
                       describe_memory(range) + ", which nobody has written",
                   source_of(grid.program, touch.warp.pc)};
  });
  if (!replaced) return;
  if (!access.atomic) {
    redirect(access, lane);
    bytes = &stand_ins_[lane][touch.address % access.alignment];
  }
  std::fill_n(bytes, touch.bytes, std::byte{fill()});
}

void poison_thread_state(Block& block) {
  const Grid& grid = *block.grid;
  const Program& program = grid.program;
  const auto poison_of = [&](uint32_t site, const char* what, int location) {
    const auto describe = [&] {
      return Suspect{.kind = Suspicion::uninitialized,
                     .message = what,
                     .source = describe_location(program, location),
                     .weak = true};
    };
    return grid.sanitizer.undefined(program, site, describe) ? grid.sanitizer.fill()
                                                             : grid.profile.poison;
  };
  for (const EarlyRead& read : program.early_reads) {
    const uint32_t byte = poison_of(kFirstRegisterSite + read.slot,
                                    "a register is read before it is written", read.location);
    const uint32_t word = read.words == 1 ? (byte == 0xff ? kAllLanes : 0) : byte * 0x01010101U;
    for (Warp& warp : block.warps) std::fill_n(&warp.registers[read.slot], read.words, word);
  }
  if (program.local.end() == 0) return;
  const uint8_t byte =
      poison_of(kLocalSite, "a thread's local array is read before it is written", -1);
  for (Warp& warp : block.warps) std::ranges::fill(warp.local, std::byte{byte});
}

}  // namespace fusecheck::emulator
