// Findings that the device reports itself.
#include "harness/checks/checks.h"

namespace fusecheck {
namespace {

const char* what_happens(Kind kind) {
  switch (kind) {
    case Kind::bounds: return " touches memory outside its tensors";
    case Kind::misaligned: return " makes a misaligned access";
    case Kind::launch: return " makes a launch that CUDA refuses";
    case Kind::sync: return " misuses a barrier or a warp mask";
    case Kind::race: return " has a data race";
    case Kind::uninitialized: return " uses a value that nobody wrote";
    case Kind::stream: return " ignores the current stream";
    case Kind::hang: return " does not finish";
    default: return " crashes the GPU context";
  }
}

}  // namespace

Symptom fault_symptom(const std::string& phase, Kind kind, const DeviceFault& fault) {
  Symptom symptom{kind, phase + what_happens(kind), {phase}, {{"error", fault.message}}};
  if (!fault.source.empty()) symptom.details.push_back({"source", fault.source});
  symptom.costly = kind == Kind::hang;
  return symptom;
}

}  // namespace fusecheck
