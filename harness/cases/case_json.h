// A case as JSON.
#pragma once

#include "harness/cases/case.h"
#include "harness/common/json.h"

namespace fusecheck {

// For a file that does not say.
constexpr bool is_late_by_default(uint64_t schedule) { return schedule % 8 == 0; }

Json to_json(const Case& subject);
// A dtype becomes its name, which `adopt` turns back.
Json scalar_json(const Scalar& scalar);
Scalar read_scalar(const JsonReader& json);

// Throws an InputError unless every tensor can be built safely.
Case read_case(const JsonReader& json);

}  // namespace fusecheck
