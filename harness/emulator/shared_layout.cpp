#include "harness/emulator/shared_layout.h"

#include <numeric>

#include "harness/emulator/fault.h"
#include "harness/emulator/module.h"

namespace fusecheck::emulator {
namespace {

// A wgmma's descriptor reaches 256 KiB, and a block may use 227 of them.
constexpr uint64_t kSpareSharedBytes = uint64_t{28} * 1024;
constexpr uint64_t kWidestSwizzle = 1024;
constexpr uint64_t kMaxStaticBytes = uint64_t{256} * 1024;

uint64_t aligned(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace

void lay_out_shared(Program& program, std::span<const ptx::Variable> variables) {
  std::vector<size_t> order(variables.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return variables[i].name.data(); });
  // Gaps are multiples of all that an address's alignment can matter to, while they fit.
  uint64_t gap = kWidestSwizzle;
  while (gap > 16 && gap * (variables.size() + 1) > kSpareSharedBytes) gap /= 2;
  uint64_t packed = 0;
  uint64_t gaps = kWidestSwizzle - gap;
  const auto place = [&](uint64_t alignment) {
    packed = aligned(packed, alignment);
    gaps = aligned(gaps + gap, alignment);
    return packed + gaps;
  };
  uint64_t dynamic_alignment = 16;
  for (const size_t i : order) {
    const ptx::Variable& variable = variables[i];
    if (variable.name == kReservedShared)
      program.shared.add({0, kWidestSwizzle / 2, std::string(kReservedShared)});
    if (variable.bytes == 0) {
      dynamic_alignment = std::max(dynamic_alignment, variable.alignment);
      continue;
    }
    const uint64_t begin = program.shared_addresses[i].offset = place(variable.alignment);
    program.shared.add(
        {begin, begin + variable.bytes, "shared variable " + demangle(variable.name)});
    packed += variable.bytes;
    if (packed > kMaxStaticBytes) unsupported("this much static shared memory");
  }
  program.static_shared_bytes = packed;
  const uint64_t dynamic = place(dynamic_alignment);
  program.shared.add({dynamic, dynamic, "dynamic shared memory"});
  for (const size_t i : order) {
    if (variables[i].bytes == 0 && variables[i].name != kReservedShared)
      program.shared_addresses[i].offset = dynamic;
  }
}

}  // namespace fusecheck::emulator
