// Case files, and the folders that hold them.
#pragma once

#include <filesystem>

#include "harness/cases/case.h"
#include "harness/common/gpu.h"
#include "harness/common/kind.h"

namespace fusecheck {

// The newest. A file is written in the oldest format that can hold its case.
constexpr int kCaseFormat = 3;

struct CaseFile {
  std::string target;  // its name
  std::string plugin;  // the library that defines it, or a call's address; empty for a built-in
  std::string signature;
  std::optional<Kind> kind;  // what the case was saved for
  std::string summary;
  Case subject;
  Gpu gpu = Gpu::a100;  // that the emulator replays it on; this one if the file names none
};

// A plugin may be followed by "::" and the test that makes the target.
std::filesystem::path file_of(const std::string& plugin);

// A file that is to stand in `folder` also says how to get from there to its plugin.
std::string format_case_file(const CaseFile& file, const std::filesystem::path& folder = {});
// Both throw an InputError. The second names the file, and gives a path to its plugin that holds
// in the current folder.
CaseFile parse_case_file(std::string_view text);
CaseFile load_case_file(const std::filesystem::path& path);

// With the values of an audited call beside it.
void write_case_file(const std::filesystem::path& path, const CaseFile& file);
// Saves a finding as CORPUS/OPERATION/KIND-HASH.json and any other case in `grown_folder`, so that
// one case is never stored twice.
std::filesystem::path save_case_file(const std::filesystem::path& corpus, const CaseFile& file);
// Saves a finding as KIND-HASH.unshrunk.json, for the time that it takes to shrink it.
std::filesystem::path save_unshrunk_case_file(const std::filesystem::path& corpus,
                                              const CaseFile& file);
std::filesystem::path case_path(const std::filesystem::path& corpus, const CaseFile& file);

// The folder of a target's operation, which `rope` and `rope/mutates-input` share.
std::filesystem::path operation_folder(const std::filesystem::path& corpus,
                                       const std::string& target);
// Where campaigns keep the cases that reached something new.
std::filesystem::path grown_folder(const std::filesystem::path& corpus, const std::string& target);
// Where the record of a target's last run is kept.
std::filesystem::path record_path(const std::filesystem::path& corpus, const std::string& target);

// The case files in a folder, in order; with `deep`, in its folders too. Hidden ones are left out.
std::vector<std::filesystem::path> case_files(const std::filesystem::path& folder,
                                              bool deep = false);

}  // namespace fusecheck
