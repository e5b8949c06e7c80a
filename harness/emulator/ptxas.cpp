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
  text.resize(std::max<ssize_t>(pread(fileno(out.get()), text.data(), text.size(), 0), 0));
  return text;
}

uint32_t ask_ptxas(const Program& program, const Profile& profile) {
  const ptx::Module& module = program.module->syntax();
  const std::string architecture =
      std::to_string(properties_of(profile.gpu).architecture) + (module.specific ? "a" : "");
  std::vector<std::string> command{ptxas_program(),
                                   "-v",
                                   "-arch=sm_" + architecture,
                                   "-e",
                                   std::string(program.function->name),
                                   "-o",
                                   "/dev/null",
                                   "/dev/stdin"};
  if (const uint32_t limit = program.module->register_limit; limit != 0)
    command.push_back("-maxrregcount=" + std::to_string(limit));
  const std::string said = output_of(std::move(command), module.text, profile);
  constexpr std::string_view label = ": Used ";
  uint32_t registers = 0;
  if (const size_t at = said.find(label); at != std::string::npos)
    std::from_chars(said.data() + at + label.size(), said.data() + said.size(), registers);
  return registers;
}

}  // namespace

uint32_t count_registers(const Program& program, const Profile& profile) {
  if (program.code.size() < kFewestInstructions) return 0;
  static auto* known = new std::map<std::pair<uint64_t, Gpu>, uint32_t>;
  const auto [entry, added] = known->try_emplace({program.variant, profile.gpu});
  if (added) entry->second = ask_ptxas(program, profile);
  return entry->second;
}

}  // namespace fusecheck::emulator
