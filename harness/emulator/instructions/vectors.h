// Which of the processor's vector instructions the emulator uses.
#pragma once

#include <cstdint>

namespace fusecheck::emulator {

enum class Vectors : uint8_t { sse2, avx2, avx512 };

// The widest that the processor has, unless FUSECHECK_VECTORS names narrower ones.
Vectors widest_vectors();

}  // namespace fusecheck::emulator
