// The command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/common/gpu.h"
#include "harness/findings/level.h"

namespace fusecheck {

constexpr int kExitClean = 0;
constexpr int kExitFindings = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInconclusive = 3;

struct Arguments {
  std::string verb;
  std::vector<std::string> operands;  // targets, case files, or the words of a command
  std::string target;                 // --target
  std::string device = "auto";
  std::vector<Gpu> gpus;  // to emulate in turn; empty if --gpu is not given
  uint64_t seed = 0;
  std::optional<int64_t> cases;
  std::optional<double> seconds;
  int jobs = 1;
  std::optional<std::string> corpus;
  std::optional<std::string> json;
  std::optional<std::string> html;
  std::optional<std::string> junit;
  std::optional<std::string> sarif;
  std::optional<std::string> ray;
  std::vector<std::string> operations;  // --op
  std::vector<std::string> skipped_operations;
  uint64_t shard = 1;  // of `shards`
  uint64_t shards = 1;
  bool reuse = false;
  std::optional<std::string> emit;
  bool verbose = false;
  bool first = false;  // stop at a target's first finding
  bool strict = false;
  Level fail_on = Level::extreme;  // and all that are more ordinary
  bool large = false;
  bool deterministic = false;
  bool batch_invariant = false;
  // For an answer in KernelBench's form: its task, and what is tried that the benchmark does not.
  std::optional<std::string> against;
  std::vector<std::string> also;
  std::string precision;  // empty for the task's own dtypes
  bool eval = false;
  bool copy_weights = false;
  // For `grade`. The limits are for each answer.
  std::optional<std::string> out;
  bool unconfined = false;
  double time_limit = 600;
  double memory_limit = 8;         // GiB
  std::vector<std::string> words;  // the whole command line
  int64_t mutants = 100;
  double timeout = 10;
  std::optional<std::string> baseline;
  bool update_baseline = false;
  bool python = false;    // show a script
  bool sanitize = false;  // replay under compute-sanitizer too

  // From fusecheck.check, and not for people: where the call stands, and either a file that holds
  // its target or the caller's socket and page.
  std::string origin;
  std::string payload;
  std::vector<int> caller;
  // From `grade`, for one answer: its line of the manifest, and the socket that makes its workers.
  std::string entry;
  int warm_socket = -1;

  bool has_answer_options() const {
    return against || !also.empty() || !precision.empty() || eval || copy_weights;
  }
  std::string corpus_folder() const { return corpus.value_or("corpus"); }
};

// An exit status instead, once help or an error has been printed.
std::variant<Arguments, int> parse_arguments(int argc, char** argv);

}  // namespace fusecheck
