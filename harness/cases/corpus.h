// Case files, and the folders that hold them.
#pragma once

#include <filesystem>

#include "harness/cases/case.h"
#include "harness/findings/kind.h"

namespace fusecheck {

constexpr int kCaseFormat = 1;

struct CaseFile {
  std::string target;  // its name
  std::string plugin;  // the library that defines it; empty for a built-in
  std::string signature;
  std::optional<Kind> kind;  // what the case was saved for
  std::string summary;
  Case subject;
};

std::string format_case_file(const CaseFile& file);
// Both throw an InputError; the second names the file.
CaseFile parse_case_file(std::string_view text);
CaseFile load_case_file(const std::filesystem::path& path);

// Saves as CORPUS/OPERATION/KIND-HASH.json, so that one case is never stored twice.
std::filesystem::path save_case_file(const std::filesystem::path& corpus, const CaseFile& file);

// The files of a target's operation, which `rope` and `rope/mutates-input` share, in order.
std::vector<std::filesystem::path> corpus_files(const std::filesystem::path& corpus,
                                                const std::string& target);

}  // namespace fusecheck
