#include "cli/workers.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>

#include "cli/command.h"
#include "cli/device_choice.h"
#include "harness/common/error.h"
#include "harness/common/json.h"
#include "harness/common/names.h"
#include "harness/worker/groups.h"

namespace fusecheck {
namespace fs = std::filesystem;
namespace {

bool send_with_descriptors(int socket, std::string text, const std::array<int, 4>& descriptors) {
  iovec body{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(descriptors))> control{};
  msghdr message{.msg_iov = &body,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof(descriptors));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof(descriptors));
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

}  // namespace

std::vector<std::string> python_worker() {
  const char* python = std::getenv("FUSECHECK_PYTHON");
  const char* script = std::getenv("FUSECHECK_WORKER_SCRIPT");
  if (python != nullptr && script != nullptr) return {python, script};
  std::vector<std::string> words(2);
  std::ifstream file(library_folder() / "python.txt");
  if (std::getline(file, words[0]) && std::getline(file, words[1])) return words;
  throw InputError(
      "this fusecheck was built or installed without Python; for Python targets, "
      "install it with pip beside PyTorch");
}

fs::path python_package() { return fs::path(python_worker()[1]).parent_path().parent_path(); }

bool has_python() {
  return std::getenv("FUSECHECK_PYTHON") != nullptr || fs::exists(library_folder() / "python.txt");
}

void compile_for_pytorch(const std::string& device, bool builtins) {
  static std::set<std::pair<std::string, bool>> done;
  if (!fs::exists(library_folder() / "source") || !done.emplace(device, builtins).second) return;
  std::vector<std::string> words = python_worker();
  words.insert(words.end(), {library_folder(), device, builtins ? "builtins" : "engine"});
  if (run_command(words, {}, was_interrupted()) != 0 && !was_interrupted())
    throw InputError("cannot compile for this PyTorch; the cause is above");
}

bool is_python_file(const std::string& path) { return lower_case(path).ends_with(".py"); }

std::string answer_plugin(const Arguments& arguments, const std::string& file) {
  if (!is_python_file(file)) throw InputError("an answer is a Python file, and not " + file);
  Json given{{"also", arguments.also}};
  if (arguments.against) {
    if (std::error_code ignored; !fs::is_regular_file(*arguments.against, ignored))
      throw InputError("cannot load " + *arguments.against + ": there is no such file");
    given["against"] = fs::proximate(*arguments.against, fs::absolute(file).parent_path());
  }
  if (!arguments.precision.empty()) given["precision"] = arguments.precision;
  if (arguments.eval) given["eval"] = true;
  if (arguments.copy_weights) given["copy_weights"] = true;
  return file + "::" + write_json(given, false);
}

std::optional<pid_t> ask_for_worker(int connection, std::string order, int socket,
                                    int progress_page, int log) {
  if (!send_with_descriptors(connection, std::move(order),
                             {socket, progress_page, log, STDERR_FILENO}))
    return std::nullopt;
  const std::optional<std::string> group = receive_packet(connection);
  return group ? std::optional(std::stoi(*group)) : std::nullopt;
}

WorkerSetup worker_setup(const Arguments& arguments, const std::string& device,
                         const std::string& plugin, Gpu gpu) {
  const std::string shown =
      plugin.empty() ? (library_folder() / "libfusecheck_builtins.so").string() : plugin;
  // An answer's options would only clutter a message.
  WorkerSetup setup{
      .plugin = shown.substr(0, shown.find("::{")), .timeout = arguments.timeout, .gpu = gpu};
  if (!arguments.caller.empty()) {
    setup.caller = {arguments.caller[0], arguments.caller[1]};
    return setup;
  }
  const std::string file = shown.substr(0, shown.find("::"));
  if (std::error_code ignored;
      arguments.payload.empty() && !plugin.empty() && !fs::is_regular_file(file, ignored)) {
    throw InputError("cannot load " + file + ": there is no such file");
  }
  const std::string path = fs::absolute(file).string() + shown.substr(file.size());
  // A wheel has no programs for workers: only Python knows where its PyTorch is.
  const fs::path program = library_folder() / ("worker-" + device);
  if (arguments.payload.empty() && !is_python_file(file) && fs::exists(program)) {
    setup.command = {program, path};
  } else {
    if (arguments.warm_socket < 0) compile_for_pytorch(device, plugin.empty());
    setup.command = python_worker();
    setup.command.insert(setup.command.end(), {library_folder(), device, path, arguments.payload});
  }
  return setup;
}

}  // namespace fusecheck
