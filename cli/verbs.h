// The verbs. Each returns the exit status, or throws an InputError.
#pragma once

#include "cli/arguments.h"

namespace fusecheck {

int list_verb(const Arguments& arguments);
int check_verb(const Arguments& arguments);
int replay_verb(const Arguments& arguments);
int shrink_verb(const Arguments& arguments);
int show_verb(const Arguments& arguments);
int selftest_verb(const Arguments& arguments);

// A specimen is named OPERATION/BUG.
inline bool is_specimen(const std::string& name) { return name.find('/') != std::string::npos; }

}  // namespace fusecheck
