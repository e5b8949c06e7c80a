#include "harness/emulator/ptxas.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "harness/emulator/module.h"

namespace fusecheck::emulator {
namespace {

// With fewer instructions a kernel cannot hold the 64 registers from which a block may not fit.
constexpr size_t kFewestInstructions = 32;

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File memory_file() { return {fdopen(memfd_create("ptxas", MFD_CLOEXEC), "w+"), std::fclose}; }

// The Python package names the one beside its nvcc.
std::string ptxas_program() {
  if (const char* named = std::getenv("FUSECHECK_PTXAS")) return named;
#ifdef FUSECHECK_PTXAS
  if (access(FUSECHECK_PTXAS, X_OK) == 0) return FUSECHECK_PTXAS;
#endif
  return "ptxas";
}

// The start of what the command prints.
std::string output_of(std::vector<std::string> command, std::string_view input,
                      const Profile& profile) {
  const File in = memory_file();
  const File out = memory_file();
  if (!in || !out || std::fwrite(input.data(), 1, input.size(), in.get()) != input.size() ||
      std::fflush(in.get()) != 0)
    return "";
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(out.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(out.get()), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  while (error == 0 && waitpid(child, nullptr, WNOHANG) == 0) {
    if (profile.heartbeat != nullptr) ++*profile.heartbeat;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::string text(size_t{1} << 16U, '\0');
  return text.substr(0,
                     std::max<ssize_t>(pread(fileno(out.get()), text.data(), text.size(), 0), 0));
}

// What it says as it assembles the kernel.
std::string ask_ptxas(const std::string& ptxas, const Program& program, const Profile& profile) {
  const ptx::Module& module = program.module->syntax();
  const std::string architecture =
      std::to_string(properties_of(profile.gpu).architecture) + module.suffix;
  std::vector<std::string> command{ptxas,
                                   "-v",
                                   "-arch=sm_" + architecture,
                                   "-e",
                                   std::string(program.function->name),
                                   "-o",
                                   "/dev/null",
                                   "/dev/stdin"};
  if (const uint32_t limit = program.module->register_limit; limit != 0)
    command.push_back("-maxrregcount=" + std::to_string(limit));
  return output_of(std::move(command), module.text, profile);
}

const std::string& remarks_of(const Program& program, const Profile& profile) {
  const std::string ptxas = program.module->ptxas.empty() ? ptxas_program() : program.module->ptxas;
  static std::mutex mutex;  // the blocks of a long launch run on several threads
  static auto* known = new std::map<std::tuple<std::string, uint64_t, Gpu>, std::string>;
  const std::scoped_lock lock(mutex);
  const auto [entry, added] = known->try_emplace({ptxas, program.variant, profile.gpu});
  if (added) entry->second = ask_ptxas(ptxas, program, profile);
  return entry->second;
}

constexpr std::string_view kRegistersLabel = ": Used ";

}  // namespace

uint32_t count_registers(const Program& program, const Profile& profile) {
  if (program.code.size() < kFewestInstructions) return 0;
  const std::string& said = remarks_of(program, profile);
  uint32_t registers = 0;
  if (const size_t at = said.find(kRegistersLabel); at != std::string::npos)
    std::from_chars(&said[at + kRegistersLabel.size()], said.data() + said.size(), registers);
  return registers;
}

bool keeps_arrays_in_registers(const Program& program, const Profile& profile) {
  return remarks_of(program, profile).find(" 0 bytes stack frame") != std::string::npos;
}

std::optional<bool> guards_accumulators(const Program& program, const Profile& profile) {
  const std::string& said = remarks_of(program, profile);
  const auto says = [&](std::string_view words) { return said.find(words) != std::string::npos; };
  if (!says(kRegistersLabel)) return std::nullopt;
  // C7517 is the added wait, whose wording differs between releases.
  return says("(C7517)") || says("wgmma.mma_async instructions are serialized");
}

}  // namespace fusecheck::emulator
