// The check of an answer in KernelBench's form. docs/answers.md describes it.
#pragma once

#include "fuzz/check.h"

namespace fusecheck {

// It begins at the task's own size. With `options.in_full` it ends once more cases add nothing.
// `other_rules` has the same answer as other options would have it judged.
TargetRecord check_answer(const Space& space, std::span<const Space> other_rules,
                          std::span<Worker> workers, const CheckOptions& options,
                          const Watcher& watcher = {});

}  // namespace fusecheck
