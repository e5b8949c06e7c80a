#include "harness/emulator/instructions/vectors.h"

#include <cstdlib>

#include "harness/common/names.h"

namespace fusecheck::emulator {

Vectors widest_vectors() {
  static const Vectors widest = [] {
    const char* variable = std::getenv("FUSECHECK_VECTORS");
    const std::string wanted = lower_case(variable != nullptr ? variable : "");
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi2");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    if (!avx2 || wanted == "sse2") return Vectors::sse2;
    return !avx512 || wanted == "avx2" ? Vectors::avx2 : Vectors::avx512;
  }();
  return widest;
}

}  // namespace fusecheck::emulator
