#include "harness/emulator/instructions/architectures.h"

#include "harness/emulator/fault.h"

namespace fusecheck::emulator {
namespace {

struct Requirement {
  std::string_view start;
  std::string_view part;  // that it must also have
  int architecture = 90;
  bool specific = false;
};

constexpr auto kRequirements = std::to_array<Requirement>({
    {"wgmma", "", 90, true},
    {"setmaxnreg", "", 90, true},
    {"tensormap.replace", "", 90, true},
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

}  // namespace

void require_architecture(std::string_view opcode, const ptx::Module& module) {
  if (module.specific) return;
  for (const auto& [start, part, architecture, specific] : kRequirements) {
    if ((module.architecture >= architecture && !specific) || !opcode.starts_with(start) ||
        opcode.find(part) == std::string_view::npos)
      continue;
    unsupported("the PTX instruction " + std::string(opcode) + " in code for sm_" +
                std::to_string(module.architecture) + ", which ptxas refuses: it needs sm_" +
                std::to_string(architecture) + (specific ? "a" : ""));
  }
}

}  // namespace fusecheck::emulator
