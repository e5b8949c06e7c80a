#include "harness/worker/serve.h"

#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "harness/calls/registry.h"
#include "harness/common/error.h"
#include "harness/judge/judge.h"
#include "harness/reference/modes.h"
#include "harness/worker/supervisor.h"

namespace fusecheck {
namespace {

constexpr uint64_t kCasesPerTrim = 512;
constexpr int64_t kLargeCase = 1 << 20;  // elements

Progress* page = nullptr;

std::vector<TargetInfo> describe_targets() {
  std::vector<TargetInfo> infos;
  for (const Declared& declared : declared_targets()) {
    if (std::ranges::find(infos, declared.target.name, &TargetInfo::name) != infos.end()) {
      throw InputError("two targets are named " + declared.target.name);
    }
    infos.push_back(describe_target(declared));
  }
  return infos;
}

// Returns whether the targets have loaded. The driver is told either way.
bool load(Host& host, int socket) {
  Reply reply{.form = Reply::Form::hello};
  try {
    host.load();
    reply.targets = describe_targets();
    at::set_num_threads(1);  // loading may have changed it
    return page->greeted.exchange(true) || send(socket, reply);
  } catch (const InputError& error) {
    send(socket, Reply{.form = Reply::Form::error, .error = error.what()});
    return false;
  }
}

int64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

// Autograd refuses to run in the child of a process in which it has started its threads.
bool has_run_backward() {
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    std::string name;
    if (std::ifstream(task.path() / "comm") >> name && name.starts_with("pt_autograd")) return true;
  }
  return false;
}

class Server {
 public:
  explicit Server(int socket) : socket_(socket) {}

  void run() {
    while (const std::optional<Request> request = receive_request(socket_)) {
      page->phase = Phase::starting;
      page->request = request->id;
      Reply reply{.id = request->id};
      try {
        reply.outcome = answer(*request);
        reply.outcome.peak_memory = peak_memory();
        reply.outcome.emulated = current_device().take_emulated();
        reply.outcome.trace = current_device().take_trace();
        reply.outcome.trace.compiled = std::exchange(current_device().compiled, {});
      } catch (const InputError& error) {
        reply.form = Reply::Form::error;
        reply.error = "target " + request->target + ": " + error.what();
      }
      std::fflush(stdout);
      // What a large case has left.
      if (request->id % kCasesPerTrim == 0 || reply.outcome.largest_intermediate > kLargeCase)
        malloc_trim(0);
      if (!send(socket_, reply) || !current_device().usable() || current_device().spoiled()) return;
    }
  }

 private:
  struct Ready {
    explicit Ready(const Declared& given)
        : declared(given),
          space(describe_target(given)),
          target(runnable(given.target, space.signature)) {}

    const Declared& declared;
    Space space;
    Target target;
  };

  const Ready& find(const std::string& name) {
    for (const Declared& declared : declared_targets()) {
      if (declared.target.name == name) return ready_.try_emplace(name, declared).first->second;
    }
    throw InputError("there is no such target");
  }

  Outcome answer(const Request& request) {
    if (!std::exchange(started_, true)) current_device().start();
    if (request.watched || request.traced) current_device().watch_launches();
    if (request.target.empty()) return {.status = Status::probed};
    const auto& [declared, space, target] = find(request.target);
    current_device().begin_case(request.traced || request.mutant == 0U,
                                std::exchange(last_target_, request.target) != request.target);
    current_device().plant(request.mutant);
    page->phase = Phase::reference;
    Outcome outcome = judge(target, space, request, *page);
    if (request.sample) {
      outcome.sample.consumes_grads = target.options.consumes_grads;
      outcome.sample.reference_sees_outputs = target.options.reference_sees_outputs;
      if (declared.definitions) outcome.sample.definitions = declared.definitions();
    }
    return outcome;
  }

  int socket_;
  std::map<std::string, Ready> ready_;
  bool started_ = false;
  std::string last_target_;
};

void prepare_process(Host& host, int progress_page) {
  set_current_host(host);
  page = &map_progress(progress_page);
  // Cases are small, and a thread pool would not survive a fork.
  at::set_num_threads(1);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  c10::AutogradState::get_tls_state().set_grad_mode(true);
  static std::once_flag once;
  std::call_once(once, [] {
    install_widening();
    install_interception();
    install_steps();
  });
  current_device().prepare();
}

}  // namespace

// This process stays fresh. Its child loads the targets, and then forks workers in turn if it still
// can, which spares each of them the loading.
void serve(Host& host) {
  for (const int descriptor : {kSocketFd, kProgressFd, kNoticeFd})
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  // Keeps freed memory, which the next case would otherwise fault in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  prepare_process(host, kProgressFd);
  const auto fork = [&] { return host.fork(); };
  const auto run = [] { Server(kSocketFd).run(); };
  supervise(*page, fork, [&] {
    if (!load(host, kSocketFd)) return;
    c10::AutogradState::get_tls_state().set_grad_mode(true);
    if (has_run_backward() || current_device().prevents_fork()) {
      run();
    } else {
      page->pid = 0;
      supervise(*page, fork, run);
    }
  });
  kill(-getpid(), SIGKILL);  // its own group: compilers, and whatever else a target has started
  _exit(0);
}

void serve_in_caller(Host& host, int socket, int progress_page) {
  const auto restore = c10::make_scope_exit(
      [threads = at::get_num_threads(), autograd = c10::AutogradState::get_tls_state()] {
        current_device().finish();
        declared_targets().clear();
        munmap(std::exchange(page, nullptr), sizeof(Progress));
        at::set_num_threads(threads);
        c10::AutogradState::set_tls_state(autograd);
      });
  current_device().in_caller = true;
  prepare_process(host, progress_page);
  if (load(host, socket)) Server(socket).run();
}

Progress* current_progress() { return page; }

}  // namespace fusecheck
