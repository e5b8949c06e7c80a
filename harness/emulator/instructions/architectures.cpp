#include "harness/emulator/instructions/architectures.h"

#include "harness/common/gpu.h"
#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

// The targets with a suffix. Code for sm_100a may use all that code for sm_100f may.
enum Targets : uint8_t { k90a = 1, k100a = 2, k100f = 4, k120a = 8, k120f = 16 };
constexpr std::array kTargetNames{"sm_90a", "sm_100a", "sm_100f", "sm_120a", "sm_120f"};
constexpr unsigned kBlackwell = k100f | k120f;

struct Requirement {
  std::string_view start;
  std::string_view part;  // that it must also have
  int architecture = 90;
  unsigned targets = 0;  // of which it needs one
};

constexpr auto kRequirements = std::to_array<Requirement>({
    {"tcgen05", "kind::i8", 100, k100a},
    {"tcgen05", "scale_vec", 100, k100a},
    {"tcgen05.shift", "", 100, k100a},
    {"", "cta_group", 100, k100f},
    {"tcgen05", "", 100, k100f},
    {"mma", ".kind::mx", 120, k120f},
    {"mma", ".e2m", 120, k120f},
    {"mma", ".e3m2", 120, k120f},
    {"mma", ".kind::", 120, kBlackwell},
    {"cvt", ".rs.", 100, k100a},
    {"", ".e2m", 100, kBlackwell},
    {"", ".e3m2", 100, kBlackwell},
    {"", ".ue8m0", 100, kBlackwell},
    {"ldmatrix", ".b8", 100, kBlackwell},
    {"stmatrix", ".b8", 100, kBlackwell},
    {"redux", ".f32", 100, k100f},
    {"clusterlaunchcontrol", "multicast", 100, kBlackwell},
    {"clusterlaunchcontrol", "", 100},
    {"tensormap", "swizzle_atomicity", 100, kBlackwell},
    {"cp", "scatter4", 100, k100f},
    {"cp", "cluster.global.tile::gather4", 100, k100f},
    {"cp", "gather4", 100},
    {"st.bulk", "", 100},
    {"ld", ".v8", 100},
    {"st", ".v8", 100},
    {"", ".f32x2", 100},
    {"wgmma", "", 90, k90a},
    {"setmaxnreg", "", 90, k90a | kBlackwell},
    {"tensormap.replace", "", 90, k90a | kBlackwell},
    {"tensormap"},
    {"griddepcontrol"},
    {"elect"},
    {"stmatrix"},
    {"mapa"},
    {"getctarank"},
    {"cp.async.bulk"},
    {"cp.reduce"},
    {"st.async"},
    {"red.async"},
    {"fence.proxy.async"},
    {"fence.mbarrier_init"},
    {"mbarrier", "try_wait"},
    {"mbarrier", "_tx"},
    {"", "cluster"},
    {"add", ".bf16"},
    {"sub", ".bf16"},
    {"mul", ".bf16"},
    {"set", ".bf16"},
    {"tanh", ".bf16"},
    {"ex2", ".bf16"},
    {"atom", ".bf16"},
    {"red.", ".bf16"},
    {"atom", ".v"},
    {"red.", ".v"},
    {"", ".s16x2"},
    {"", ".u16x2"},
    {"", ".e4m3", 89},
    {"", ".e5m2", 89},
});

unsigned targets_of(const ptx::Module& module) {
  if (module.suffix.empty()) return 0;
  const bool specific = module.suffix == "a";
  switch (module.architecture) {
    case 90: return k90a;
    case 100: return specific ? k100a | k100f : k100f;
    case 120: return specific ? k120a | k120f : k120f;
    default: return 0;
  }
}

std::string describe_need(const Requirement& need) {
  if (need.targets == 0) return "sm_" + std::to_string(need.architecture);
  std::string names;
  for (size_t i = 0; i < kTargetNames.size(); ++i) {
    if ((need.targets >> i & 1U) != 0)
      names += (names.empty() ? "" : " or ") + std::string(kTargetNames[i]);
  }
  return names;
}

void require(const Requirement& need, std::string_view opcode, const ptx::Module& module) {
  if (need.targets == 0 ? module.architecture >= need.architecture
                        : (need.targets & targets_of(module)) != 0)
    return;
  const bool is_for_another = module.architecture != need.architecture && need.architecture >= 100;
  unsupported("the PTX instruction " + std::string(opcode) + " in code for sm_" +
              std::to_string(module.architecture) + module.suffix +
              ", which ptxas refuses: it needs " + describe_need(need) +
              (is_for_another ? advice_for(need.architecture) : ""));
}

}  // namespace

void require_architecture(std::string_view opcode, const ptx::Module& module) {
  for (const Requirement& need : kRequirements) {
    if (opcode.starts_with(need.start) && opcode.find(need.part) != std::string_view::npos)
      require(need, opcode, module);
  }
}

void require_architecture(std::string_view opcode, const ptx::Module& module, int architecture) {
  require({.architecture = architecture}, opcode, module);
}

std::string advice_for(int architecture) {
  for (size_t i = 0; i < kGpus.size(); ++i) {
    if (kGpus[i].architecture == architecture)
      return std::string("; use --gpu ") + names_of(Gpu{})[i];
  }
  return "";
}

}  // namespace fusecheck::emulator
