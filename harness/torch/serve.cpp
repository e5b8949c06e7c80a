#include "harness/torch/serve.h"

#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "harness/common/error.h"
#include "harness/torch/local_site.h"
#include "harness/torch/reference/modes.h"
#include "harness/torch/registry.h"
#include "harness/torch/requests.h"
#include "harness/worker/supervisor.h"

namespace fusecheck {
namespace {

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
  try {
    host.load();
    page->declaring = 0;
    const Reply hello{.answer = Hello{describe_targets()}};
    at::set_num_threads(1);  // loading may have changed it
    return page->greeted.exchange(true) || send(socket, hello);
  } catch (const InputError& error) {
    send(socket, Reply{.answer = Unusable{error.what()}});
    return false;
  }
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

void prepare_process(Host& host, int progress_page) {
  set_current_host(host);
  page = &map_progress(progress_page);
  // Cases are small, and a thread pool would not survive a fork.
  at::set_num_threads(1);
  drop_openmp_claim();
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  c10::AutogradState::get_tls_state().set_grad_mode(true);
  static std::once_flag once;
  std::call_once(once, [] {
    install_widening();
    install_interception();
    install_steps();
  });
  current_device().executor.prepare();
}

}  // namespace

// This process stays fresh. Its child loads the targets, and then forks workers in turn if it still
// can, which spares each of them the loading.
void serve(Host& host, int socket, int progress_page) {
  for (const int descriptor : {socket, progress_page, kNoticeFd})
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  // Keeps freed memory, which the next case would otherwise fault in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  prepare_process(host, progress_page);
  const auto fork = [&] {
    const pid_t child = host.fork();
    if (child == 0) drop_openmp_claim();
    return child;
  };
  const auto run = [&] {
    // After a fork, this call rebuilds a thread pool with no lock. Autograd's threads, one for each
    // device, would all make it at once.
    at::init_num_threads();
    answer_requests(socket, *page);
  };
  supervise(socket, *page, fork, [&] {
    if (!load(host, socket)) return;
    c10::AutogradState::get_tls_state().set_grad_mode(true);
    if (!can_fork()) {
      run();
    } else {
      page->pid = 0;
      supervise(socket, *page, fork, run);
    }
  });
  kill(-getpid(), SIGKILL);  // its own group: compilers, and whatever else a target has started
  _exit(0);
}

void serve_in_caller(Host& host, int socket, int progress_page, bool for_good) {
  const auto restore = c10::make_scope_exit(
      [threads = at::get_num_threads(), autograd = c10::AutogradState::get_tls_state()] {
        current_device().executor.finish();
        declared_targets().clear();
        munmap(std::exchange(page, nullptr), sizeof(Progress));
        at::set_num_threads(threads);
        c10::AutogradState::set_tls_state(autograd);
      });
  current_device().in_caller = !for_good;
  prepare_process(host, progress_page);
  if (for_good) page->pid = getpid();
  if (load(host, socket)) answer_requests(socket, *page);
}

void leave_driver(int own_page) {
  munmap(page, sizeof(Progress));
  page = &map_progress(own_page);
}

bool can_fork() { return !has_run_backward() && !current_device().executor.prevents_fork(); }

void serve_kernels(int socket) {
  at::set_num_threads(1);
  at::init_num_threads();
  c10::AutogradState::get_tls_state().set_grad_mode(true);
  LocalSite site(*page);
  serve_site(site, socket);
}

Progress* current_progress() { return page; }

}  // namespace fusecheck
