// The verbs. Each returns the exit status, or throws an InputError.
#pragma once

#include "cli/arguments.h"

namespace fusecheck {

int list_verb(const Arguments& arguments);
int check_verb(const Arguments& arguments);
int grade_verb(const Arguments& arguments);
int audit_verb(const Arguments& arguments);
int replay_verb(const Arguments& arguments);
int shrink_verb(const Arguments& arguments);
int show_verb(const Arguments& arguments);
int selftest_verb(const Arguments& arguments);
int fuzz_verb(const Arguments& arguments);
int report_verb(const Arguments& arguments);
int keep_verb(const Arguments& arguments);
int merge_verb(const Arguments& arguments);
int prune_verb(const Arguments& arguments);
int mutate_verb(const Arguments& arguments);

}  // namespace fusecheck
