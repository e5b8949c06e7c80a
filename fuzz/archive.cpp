#include "fuzz/archive.h"

#include "harness/cases/corpus.h"
#include "harness/common/error.h"

namespace fusecheck {
namespace {

CaseFile file_for(const Archive& archive, const Space& space, const Finding& finding) {
  return {space.info.name,
          archive.plugin,
          space.info.signature,
          finding.symptom.kind,
          archive.summarize(finding.symptom),
          finding.subject,
          archive.gpu};
}

}  // namespace

void save_finding(const Archive& archive, const Space& space, Finding& finding) {
  if (archive.corpus.empty()) return;
  const CaseFile file = file_for(archive, space, finding);
  std::error_code ignored;
  for (const auto& corpus :
       {archive.corpus, std::filesystem::temp_directory_path(ignored) / "fusecheck-corpus"}) {
    try {
      finding.case_file = save_case_file(corpus, file).string();
      return;
    } catch (const InputError& error) {
      finding.save_errors.emplace_back(error.what());
    }
  }
}

std::filesystem::path save_unshrunk(const Archive& archive, const Space& space,
                                    const Finding& finding) {
  if (archive.corpus.empty()) return {};
  try {
    return save_unshrunk_case_file(archive.corpus, file_for(archive, space, finding));
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace fusecheck
