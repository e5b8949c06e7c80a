#include "harness/emulator/repeats.h"

#include <set>
#include <string_view>

#include "harness/emulator/module.h"
#include "harness/emulator/program.h"
#include "harness/numbers/random.h"

namespace fusecheck::emulator {
namespace {

constexpr uint64_t kCleanRuns = 4;
constexpr uint64_t kCostlyLaunch = 20'000'000;  // warp instructions, of which one clean run will do
constexpr size_t kMaxKnown = 4096;
// Hashing so many bytes takes about half as long as a warp instruction.
constexpr uint64_t kHashedPerInstruction = 32;

uint64_t with_bytes(uint64_t hash, const void* start, uint64_t bytes) {
  return mix(hash + std::hash<std::string_view>{}({static_cast<const char*>(start), bytes}));
}

}  // namespace

std::optional<uint64_t> key_of_launch(const Program& program, const Launch& launch) {
  if (launch.cooperative || launch.overlaps != Launch::Overlaps::nothing) return std::nullopt;
  uint64_t hash = mix(program.variant + launch.dynamic_shared_bytes);
  for (const Dim3& sizes : {launch.grid, launch.block, launch.cluster.value_or(Dim3{})})
    hash = with_bytes(hash, &sizes, sizeof(sizes));
  void* const* argument = launch.arguments;
  for (const Range& parameter : program.parameters.ranges())
    hash = with_bytes(hash, *argument++, parameter.end - parameter.begin);
  return hash;
}

const Footprint* Repeats::begin(const Program& program, const Launch& launch,
                                const AddressMap& memory, const std::vector<uint64_t>& reachable) {
  present_ = nullptr;
  before_.reset();
  const std::optional<uint64_t> key = key_of_launch(program, launch);
  if (!key || program.orders_blocks) return nullptr;
  if (known_.size() >= kMaxKnown) known_.clear();
  present_ = &known_[*key];
  reachable_ = reachable;
  const uint64_t wanted = present_->executed >= kCostlyLaunch ? 1 : kCleanRuns;
  // One that keeps changing its memory is asked more and more seldom.
  if (present_->settled || (present_->clean >= wanted && std::has_single_bit(present_->clean)))
    before_ = digest(program, memory);
  return before_ && before_ == present_->settled ? &present_->footprint : nullptr;
}

void Repeats::note_clean(const Program& program, const AddressMap& memory,
                         const Footprint& footprint, uint64_t executed) {
  if (present_ == nullptr) return;
  *present_ = {present_->clean + 1, executed, footprint};
  if (before_ && before_ == digest(program, memory)) present_->settled = before_;
}

// Of every allocation that it may use, with the bounds of each. Nothing if that costs too much.
std::optional<uint64_t> Repeats::digest(const Program& program, const AddressMap& memory) const {
  std::set<uint64_t> starts(reachable_.begin(), reachable_.end());
  for (const Extent& extent : present_->footprint) starts.insert(extent.allocation);
  for (const auto& [name, range] : program.module->variables()) starts.insert(range.begin);
  uint64_t hash = 0;
  uint64_t bytes = 0;
  for (const uint64_t start : starts) {
    const Range* range = memory.find(start);
    if (range == nullptr) return std::nullopt;
    bytes += range->end - range->begin;
    if (bytes > present_->executed * kHashedPerInstruction) return std::nullopt;
    // A new allocation in the same place may hold the same bytes, and yet be unwritten.
    hash = with_bytes(mix(hash + range->begin) + range->run,
                      std::bit_cast<const void*>(range->begin), range->end - range->begin);
  }
  return hash;
}

}  // namespace fusecheck::emulator
