// Compares the two devices on the same generated cases of each target.
//   compare_devices record DEVICE CASES JOBS [FILE.py] >RECORD   for each device, on any machine
//   compare_devices join EMULATOR_RECORD GPU_RECORD              prints the table
// CASES is for each target. Without a file, the targets are the built-in ones.
#include <fmt/format.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>

#include "benchmarks/builtins.h"
#include "fuzz/sources/random.h"
#include "fuzz/survey.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

constexpr uint64_t kSeed = 1;
constexpr int64_t kFirstCase = 100;  // those before it are all small

// A line for each case: its target, its number, and "pass", "unjudged" or the kind of its failure.
void record_target(Worker& worker, Space space, int64_t cases) {
  Runner runner(worker, space, false);
  survey_space(runner, space);
  const Axes axes(space);
  int hangs = 0;  // each costs the whole timeout
  for (int64_t number = kFirstCase; number < kFirstCase + cases && hangs < 2; ++number) {
    const Case subject = property_case(axes, kSeed, number);
    const Outcome outcome = runner.run(subject);
    hangs += !outcome.symptoms.empty() && outcome.symptoms[0].kind == Kind::hang ? 1 : 0;
    const bool passed = outcome.status == Status::judged || outcome.status == Status::probed;
    fmt::print("{} {} {}\n", space.info.name, number,
               outcome.symptoms.empty() ? (passed ? "pass" : "unjudged")
                                        : name_of(outcome.symptoms[0].kind));
    std::fflush(stdout);
  }
}

Worker python_worker(const std::string& device, const std::string& file) {
  std::vector<std::string> command(2);
  std::ifstream recorded(LIBRARIES "/python.txt");
  for (std::string& word : command) std::getline(recorded, word);
  command.insert(command.end(), {LIBRARIES, device, std::filesystem::absolute(file), ""});
  return Worker({command, file});
}

void record(const std::string& device, int64_t cases, int64_t jobs, const std::string& file) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> parts(jobs);
  for (std::future<void>& part : parts) {
    part = std::async(std::launch::async, [&] {
      Worker worker = file.empty() ? builtin_worker(device) : python_worker(device, file);
      const std::vector<TargetInfo> targets = worker.targets();
      for (size_t i = next++; i < targets.size(); i = next++)
        record_target(worker, Space(targets[i]), cases);
    });
  }
  for (std::future<void>& part : parts) part.get();
}

std::map<std::pair<std::string, int64_t>, std::string> read(const std::string& path) {
  std::map<std::pair<std::string, int64_t>, std::string> results;
  std::ifstream file(path);
  for (std::pair<std::string, int64_t> key; file >> key.first >> key.second;) file >> results[key];
  return results;
}

int join_records(const std::string& emulator, const std::string& gpu) {
  const auto fails = [](const std::string& result) {
    return result != "pass" && result != "unjudged";
  };
  const auto on_gpu = read(gpu);
  std::map<std::string, int64_t> rows;
  for (const auto& [key, ours] : read(emulator)) {
    if (!on_gpu.contains(key)) continue;
    const std::string& theirs = on_gpu.at(key);
    const std::string where =
        fails(ours) == fails(theirs) ? "" : key.first + ", " + (fails(ours) ? ours : theirs);
    ++rows[fmt::format("| {} | {} | {}", fails(ours) ? "fail" : ours,
                       fails(theirs) ? "fail" : theirs, where)];
  }
  fmt::print("| Emulator | GPU | Where they differ | Cases |\n|---|---|---|---|\n");
  for (const auto& [row, number] : rows) fmt::print("{} | {} |\n", row, number);
  return rows.empty() ||
                 std::ranges::any_of(
                     rows, [](const auto& row) { return row.first.starts_with("| pass | fail"); })
             ? 1
             : 0;
}

}  // namespace
}  // namespace fusecheck

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() == 3 && words[0] == "join") return fusecheck::join_records(words[1], words[2]);
    if ((words.size() == 4 || words.size() == 5) && words[0] == "record") {
      fusecheck::record(words[1], std::stoll(words[2]), std::stoll(words[3]),
                        words.size() == 5 ? words[4] : "");
      return 0;
    }
    std::fputs("usage: compare_devices record DEVICE CASES JOBS [FILE.py] | join RECORD RECORD\n",
               stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 2;
}
