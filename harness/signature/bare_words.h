// A name in a scalar or a range declares a size. This tells where its author meant something else.
#pragma once

#include <span>

#include "harness/signature/scanner.h"
#include "harness/signature/signature.h"

namespace fusecheck {

constexpr const char* kNotAValue =
    "a scalar is a number, a quoted string, true, false, None, a dtype such as float32, or a size; "
    "to pass another object, bind it in the kernel and the reference, or name it by a string";

struct BareWord {
  enum class Use : uint8_t { value, bound, real_bound };
  Token token;
  Use use = Use::value;
};

// Throws for a word that no shape uses and that reads as a string, a dtype or an infinity.
void reject_misread_words(const Signature& signature, std::span<const BareWord> words,
                          const Scanner& scanner);

}  // namespace fusecheck
