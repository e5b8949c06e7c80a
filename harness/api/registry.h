// The targets that the loaded library has declared.
#pragma once

#include "fusecheck/target.h"
#include "harness/cases/space.h"

namespace fusecheck {

const std::vector<Target>& registered_targets();
TargetInfo describe_target(const Target& target);
// Throws an InputError unless both functions take as many parameters as the signature has.
void check_arity(const Target& target, const Signature& signature);

}  // namespace fusecheck
