// What the emulator's checkers have seen while an audited command ran.
#pragma once

#include "harness/findings/record.h"

namespace fusecheck {

// A record for each operation, and for each kernel that was launched outside one, by name. Its
// cases are launches.
std::map<std::string, TargetRecord> read_launches(const std::string& folder, bool strict);

// Adds an operation's launches to the record of its search. What both have found stands once.
void add_launches(TargetRecord& searched, const TargetRecord& launches);

}  // namespace fusecheck
