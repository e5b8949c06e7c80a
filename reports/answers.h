// What reports say about an answer in KernelBench's form, beyond what they say about any target.
#pragma once

#include "harness/common/json.h"
#include "harness/findings/record.h"

namespace fusecheck {

// None for any other target.
std::vector<Detail> describe_answer(const TargetRecord& record);

Json to_json(const AnswerRecord& answer);
AnswerRecord read_answer(const JsonReader& json);

// A line of `grade`'s results, but for its id and its seconds.
Json grade_json(const TargetRecord& record);

}  // namespace fusecheck
