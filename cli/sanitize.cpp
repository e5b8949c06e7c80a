#include "cli/sanitize.h"

#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "harness/common/error.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

constexpr std::string_view kPrefix = "========= ";
constexpr double kSlowdown = 30;
constexpr size_t kMaxLines = 4;

constexpr std::array<std::pair<const char*, Kind>, 4> kTools{{{"memcheck", Kind::bounds},
                                                              {"racecheck", Kind::race},
                                                              {"initcheck", Kind::uninitialized},
                                                              {"synccheck", Kind::sync}}};

std::string find_program() {
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "") + ":/usr/local/cuda/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (std::string file = folder + "/compute-sanitizer"; access(file.c_str(), X_OK) == 0)
      return file;
  }
  throw InputError(
      "--sanitize needs compute-sanitizer, which comes with the CUDA toolkit, on the PATH");
}

// The first lines of its first report.
std::vector<std::string> first_report(const std::string& log) {
  std::vector<std::string> lines;
  std::istringstream text(log);
  for (std::string line; std::getline(text, line) && lines.size() < kMaxLines;) {
    const size_t start = line.find_first_not_of(" =");
    if (!line.starts_with(kPrefix) || start == std::string::npos) continue;
    line.erase(0, start);
    if (line != "COMPUTE-SANITIZER" && line.find("SUMMARY") == std::string::npos)
      lines.push_back(line);
  }
  return lines;
}

}  // namespace

void sanitize(const WorkerSetup& setup, const Space& space, const Case& subject,
              TargetRecord& record) {
  const std::string program = find_program();
  for (const auto& [tool, kind] : kTools) {
    WorkerSetup watched = setup;
    watched.timeout *= kSlowdown;
    // Otherwise an overrun lands in the next allocation.
    if (kind == Kind::bounds)
      watched.command.insert(watched.command.begin(), {"--padding", "4096"});
    // The worker copies whole outputs back, written or not.
    if (kind == Kind::uninitialized)
      watched.command.insert(watched.command.begin(), {"--check-api-memory-access", "no"});
    watched.command.insert(
        watched.command.begin(),
        {"/usr/bin/env", "FUSECHECK_SANITIZED=1", program, "--tool", tool, "--target-processes",
         "all", "--print-limit", "1", "--show-backtrace", "no", "--report-api-errors", "no"});
    Worker worker(watched);
    // The sanitizer and a profiler exclude each other.
    const std::string log =
        Runner(worker, space, false).run(subject, {.tracing = Tracing::nothing}).log;
    const std::vector<std::string> lines = first_report(log + worker.take_last_words());
    if (lines.empty()) continue;
    if (mentions_any(lines[0], {"not supported", "Internal Sanitizer Error", "Failed to",
                                "Unable to", "before first instrumented API call"}))
      throw InputError("compute-sanitizer cannot run here: " + lines[0]);
    const bool misaligned = join(lines).find("misaligned") != std::string::npos;
    Symptom symptom{.kind = misaligned ? Kind::misaligned : kind,
                    .evidence = SanitizerReport{tool, lines}};
    record.findings.push_back({.symptom = std::move(symptom), .subject = subject});
    if (kind == Kind::bounds) return;  // the other tools take every address to be valid
  }
}

}  // namespace fusecheck
