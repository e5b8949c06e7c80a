// A case as JSON, for files and for workers.
#pragma once

#include "harness/cases/case.h"
#include "harness/common/json.h"

namespace fusecheck {

Json to_json(const Case& subject);
Json to_json(const std::vector<TensorCase>& tensors);

// Both throw an InputError unless every tensor can be built safely.
Case read_case(const JsonReader& json);
std::vector<TensorCase> read_tensors(const JsonReader& json);

}  // namespace fusecheck
