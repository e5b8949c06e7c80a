// The report of `fusecheck mutate`.
#pragma once

#include <span>

#include "harness/findings/mutation_record.h"

namespace fusecheck {

std::string render_mutation(const MutationRecord& record);
std::string render_mutation_json(std::span<const MutationRecord> records, uint64_t seed);

}  // namespace fusecheck
