// Findings and cases as text for a person.
#pragma once

#include "harness/cases/address.h"
#include "harness/cases/corpus.h"
#include "harness/findings/record.h"

namespace fusecheck {

// In capitals.
const char* word_for(Verdict verdict);
// `briefly` leaves out all but its findings and its verdict.
std::string render_target(const TargetRecord& target, bool briefly = false);
std::string describe(const CallAddress& address);
// One line.
std::string render_summary(const RunRecord& run);
// That line, one for the kernels that were only watched, and a table of what did not pass.
std::string render_ending(const RunRecord& run);
// Briefly, and with two lines for a fault whose source line an earlier target's has.
std::string render_among(TargetRecord target, std::span<const TargetRecord> earlier);
std::string render_case_file(const CaseFile& file);
std::string render_finding(const std::string& target, const Finding& finding);
// One line, with no end, on a search that is under way.
std::string render_progress(const TargetRecord& target);

std::string replay_command(const Finding& finding);
// The lines that follow a finding's case.
std::vector<Detail> describe_finding(const Finding& finding);
// Empty for a finding with no case.
std::string describe_level(const Finding& finding);

// As one word of a shell command.
std::string shell_word(const std::string& text);

// Control characters in a name or an exception's text would otherwise steer the terminal.
std::string printable(std::string text);

}  // namespace fusecheck
