// A cause as reports and baselines store it. docs/reports.md describes the fields.
#pragma once

#include "harness/common/json.h"
#include "harness/findings/cause.h"

namespace fusecheck {

Json to_json(const Cause& cause);
// Throws an InputError that names the field.
Cause read_cause(const JsonReader& json);

}  // namespace fusecheck
