#include "harness/emulator/specials.h"

#include <algorithm>

#include "harness/emulator/warp.h"

namespace fusecheck::emulator {
namespace {

struct Thread {
  const Warp& warp;
  uint32_t lane;
  const Block& block = *warp.block;
  const Launch& launch = block.grid->launch;
  Dim3 cluster = block.grid->cluster;
  Mask self = 1U << lane;
};

struct SpecialRegister {
  std::string_view name;
  bool by_block;
  Dim3 (*value)(const Thread&);
};

constexpr Dim3 scalar(uint64_t value) { return {static_cast<uint32_t>(value)}; }

// Names that end in a dot take an axis.
constexpr auto kSpecialRegisters = std::to_array<SpecialRegister>({
    {"%ctaid.", true, [](const Thread& t) { return t.block.index; }},
    {"%clusterid.", true, [](const Thread& t) { return t.block.index / t.cluster; }},
    {"%smid", true,
     [](const Thread& t) {
       return scalar(t.block.index.x % t.block.grid->profile.multiprocessors);
     }},
    {"%tid.", false,
     [](const Thread& t) { return unflatten(t.warp.index * kWarpSize + t.lane, t.launch.block); }},
    {"%ntid.", false, [](const Thread& t) { return t.launch.block; }},
    {"%nctaid.", false, [](const Thread& t) { return t.launch.grid; }},
    {"%nclusterid.", false, [](const Thread& t) { return t.launch.grid / t.cluster; }},
    {"%cluster_ctaid.", false, [](const Thread& t) { return unflatten(t.block.rank, t.cluster); }},
    {"%cluster_nctaid.", false, [](const Thread& t) { return t.cluster; }},
    {"%cluster_ctarank", false, [](const Thread& t) { return scalar(t.block.rank); }},
    {"%cluster_nctarank", false, [](const Thread& t) { return scalar(t.cluster.volume()); }},
    {"%is_explicit_cluster", false,
     [](const Thread& t) {
       return scalar(t.launch.cluster || t.cluster.volume() > 1 ? kAllLanes : 0);
     }},
    {"%laneid", false, [](const Thread& t) { return scalar(t.lane); }},
    {"%warpid", false, [](const Thread& t) { return scalar(t.warp.index); }},
    {"%lanemask_eq", false, [](const Thread& t) { return scalar(t.self); }},
    {"%lanemask_lt", false, [](const Thread& t) { return scalar(t.self - 1); }},
    {"%lanemask_le", false, [](const Thread& t) { return scalar(t.self | (t.self - 1)); }},
    {"%lanemask_gt", false, [](const Thread& t) { return scalar(~(t.self | (t.self - 1))); }},
    {"%lanemask_ge", false, [](const Thread& t) { return scalar(~(t.self - 1)); }},
    {"%nsmid", false,
     [](const Thread& t) { return scalar(t.block.grid->profile.multiprocessors); }},
    {"%dynamic_smem_size", false,
     [](const Thread& t) { return scalar(t.launch.dynamic_shared_bytes); }},
    // Cooperative groups find their grid's barrier through these two.
    {"%envreg1", false, [](const Thread& t) { return scalar(t.launch.grid_barrier >> 32U); }},
    {"%envreg2", false, [](const Thread& t) { return scalar(t.launch.grid_barrier); }},
});

}  // namespace

std::optional<Special> special_named(std::string_view name) {
  size_t axis = 0;
  if (name.size() > 2 && name[name.size() - 2] == '.') {
    axis = std::string_view("xyz").find(name.back());
    name.remove_suffix(1);
  }
  const auto* row = std::ranges::find(kSpecialRegisters, name, &SpecialRegister::name);
  if (row == kSpecialRegisters.end() || axis > 2) return std::nullopt;
  return Special{static_cast<uint8_t>(row - kSpecialRegisters.begin()), static_cast<uint8_t>(axis)};
}

bool differs_by_block(Special special) { return kSpecialRegisters[special.row].by_block; }

bool is_block_index(Special special, uint8_t axis) {
  return differs_by_block(special) && kSpecialRegisters[special.row].name.ends_with('.') &&
         special.axis == axis;
}

uint32_t special_value(Special special, const Warp& warp, uint32_t lane) {
  const Dim3 value = kSpecialRegisters[special.row].value({warp, lane});
  return std::array{value.x, value.y, value.z}[special.axis];
}

}  // namespace fusecheck::emulator
