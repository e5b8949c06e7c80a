// Renders a case as a Python script that needs only PyTorch and the user's own code.
#pragma once

#include "harness/cases/corpus.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

std::string render_script(const CaseFile& file, const Signature& signature, const Sample& sample);

}  // namespace fusecheck
