// What an audited Python process needs of C++: a quick watch on its calls, and a thread's state
// put back to what a worker expects.
#include <ATen/ThreadLocalState.h>
#include <frameobject.h>
#include <sys/wait.h>
#include <unistd.h>

#include <unordered_map>

#include "harness/torch/python/bindings.h"

namespace fusecheck {
namespace {

// After so many calls in a row with no tensor, only one in so many is looked at.
constexpr int kPatience = 64;
constexpr size_t kMaxKnownCodes = 100'000;

struct KnownCode {
  pybind11::object code;  // so that no other gets its address
  bool watched = false;
  int misses = 0;
};

// For `watcher`, see python/fusecheck/audit/plain_functions.py. A profiler in Python would make the
// whole command several times as slow.
int watch_call(PyObject* watcher, PyFrameObject* frame, int event, PyObject* result) {
  static auto* known = new std::unordered_map<PyObject*, KnownCode>;
  thread_local std::vector<PyFrameObject*> open;
  if (event != PyTrace_CALL && (event != PyTrace_RETURN || open.empty() || open.back() != frame))
    return 0;
  const pybind11::handle python(watcher);
  const pybind11::handle of_call(reinterpret_cast<PyObject*>(frame));
  try {
    if (event == PyTrace_RETURN) {
      open.pop_back();
      python.attr("leave")(pybind11::handle(result != nullptr ? result : Py_None),
                           result == nullptr);
      return 0;
    }
    const auto code = pybind11::reinterpret_steal<pybind11::object>(
        reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    auto entry = known->find(code.ptr());
    if (entry == known->end()) {
      const bool watched = python.attr("watches")(of_call).cast<bool>();
      if (known->size() >= kMaxKnownCodes) std::exchange(*known, {});
      entry = known->insert({code.ptr(), {code, watched}}).first;
    }
    int& misses = entry->second.misses;
    misses += entry->second.watched ? 1 : 0;
    if (!entry->second.watched || (misses > kPatience && misses % kPatience != 0)) return 0;
    misses = std::min(misses, kPatience);
    const pybind11::object opens = python.attr("enter")(of_call);  // None if it takes no tensor
    if (entry = known->find(code.ptr()); !opens.is_none() && entry != known->end())
      entry->second.misses = 0;
    if (opens.ptr() == Py_True) open.push_back(frame);
    return 0;
  } catch (pybind11::error_already_set& error) {
    error.restore();
    return -1;
  }
}

// As os.fork, but the new process is no child of this one, and leads a group in a new session. The
// process between the two borrows our memory, since a copy would take longer than all else.
pid_t fork_orphan() {
  PyOS_BeforeFork();
  volatile pid_t orphan = -1;
  // NOLINTBEGIN(bugprone-unsafe-functions,*.insecureAPI.vfork,*.Vfork)
  const pid_t between = vfork();
  if (between == 0) {
    setsid();
    orphan = fork();
    setpgid(orphan, orphan);  // both do, so that it holds whichever runs first
    if (orphan != 0) _exit(0);
    PyOS_AfterFork_Child();
    return 0;
  }
  // NOLINTEND(bugprone-unsafe-functions,*.insecureAPI.vfork,*.Vfork)
  PyOS_AfterFork_Parent();
  if (between > 0) waitpid(between, nullptr, 0);  // fails if the command has collected it
  return orphan;
}

}  // namespace

void bind_live_calls(pybind11::module_& module) {
  module.def("fork_orphan", fork_orphan);
  module.def("watch_calls", [](const pybind11::object& watcher) {
    PyEval_SetProfile(watcher.is_none() ? nullptr : watch_call,
                      watcher.is_none() ? nullptr : watcher.ptr());
  });
  // Dispatch keys and modes, autocast, the gradient mode and hooks on saved tensors.
  module.def("thread_state_restorer", [] {
    return pybind11::cpp_function(
        [state = new at::ThreadLocalState] { at::ThreadLocalState::setThreadLocalState(*state); });
  });
}

}  // namespace fusecheck
