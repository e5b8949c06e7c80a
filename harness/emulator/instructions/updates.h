// What atomics and asynchronous reductions do to one element.
#pragma once

#include "harness/emulator/decoder.h"

namespace fusecheck::emulator {

enum class Update : uint8_t { add, min, max, bit_and, bit_or, bit_xor, exch, cas, inc, dec };

// Takes it into the decoder's mode, as the variant.
Update take_update(Decoder& decoder);

// `cell` becomes its own value, updated with `b`, and `c` for cas. Returns the old one.
using UpdateFunction = uint64_t (*)(std::byte* cell, uint64_t b, uint64_t c, Mode mode);
// Null if there is no such update. Sets the mode's format.
UpdateFunction update_function(Type type, Mode& mode);

}  // namespace fusecheck::emulator
