#include "harness/worker/serve.h"

#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "harness/api/registry.h"
#include "harness/common/error.h"
#include "harness/judge/judge.h"
#include "harness/reference/modes.h"
#include "harness/worker/supervisor.h"

namespace fusecheck {
namespace {

std::vector<TargetInfo> load_targets(const char* library) {
  if (dlopen(library, RTLD_NOW | RTLD_LOCAL) == nullptr) throw InputError(dlerror());
  std::vector<TargetInfo> infos;
  for (const Target& target : registered_targets()) {
    if (std::ranges::find(infos, target.name, &TargetInfo::name) != infos.end()) {
      throw InputError("two targets are named " + target.name);
    }
    infos.push_back(describe_target(target));
  }
  if (infos.empty()) throw InputError("it declares no target; see FUSECHECK_TARGET");
  return infos;
}

int64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

class Server {
 public:
  explicit Server(Progress& progress) : progress_(progress) {}

  void run() {
    while (const std::optional<Request> request = receive_request(kSocketFd)) {
      progress_.phase = Phase::starting;
      progress_.request = request->id;
      Reply reply{.id = request->id};
      try {
        reply.outcome = answer(*request);
        reply.outcome.peak_memory = peak_memory();
      } catch (const InputError& error) {
        reply.form = Reply::Form::error;
        reply.error = "target " + request->target + ": " + error.what();
      }
      std::fflush(stdout);
      if (!send(kSocketFd, reply) || !current_device().usable()) return;
    }
  }

 private:
  Outcome answer(const Request& request) {
    if (!std::exchange(started_, true)) current_device().start();
    const auto target = std::ranges::find(registered_targets(), request.target, &Target::name);
    if (target == registered_targets().end()) throw InputError("the library has no such target");
    auto space = spaces_.find(request.target);
    if (space == spaces_.end())
      space = spaces_.emplace(request.target, describe_target(*target)).first;
    check_arity(*target, space->second.signature);
    progress_.phase = Phase::reference;
    return judge(*target, space->second, request, progress_);
  }

  Progress& progress_;
  std::map<std::string, Space> spaces_;
  bool started_ = false;
};

}  // namespace

int serve(Device& device, int argc, char** argv) {
  if (argc != 2 || fcntl(kSocketFd, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("this program is started by fusecheck\n", stderr);
    return 2;
  }
  try {
    set_current_device(device);
    Progress& progress = map_progress(kProgressFd);
    const Reply hello{.form = Reply::Form::hello, .targets = load_targets(argv[1])};
    // Cases are small, and a thread pool would not survive the fork.
    at::set_num_threads(1);
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
    // Keeps freed memory, which the next case would otherwise fault in again.
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    install_widening();
    install_noise();
    device.prepare();
    if (send(kSocketFd, hello)) supervise(progress, [&] { Server(progress).run(); });
  } catch (const InputError& error) {
    send(kSocketFd, Reply{.form = Reply::Form::error, .error = error.what()});
  }
  std::fflush(nullptr);
  _exit(0);  // unloading LibTorch takes longer than a short run
}

}  // namespace fusecheck
