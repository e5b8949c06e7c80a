#include "harness/worker/protocol.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "harness/common/error.h"
#include "harness/worker/wire_case.h"

namespace fusecheck {

FUSECHECK_WIRE(Judging, consumes_grads, differentiable, sees_outputs, wider, precision, rtol)
FUSECHECK_WIRE(TargetInfo, name, signature, dtypes, layouts, skip, backward, non_finite, optional,
               compiles, notes, autocast, graphs, constants, table_keys, judging, deterministic,
               batch_invariant, other_device, second_order, own_kernels, own_reference, error)
FUSECHECK_WIRE(Reason, why, arguments)

FUSECHECK_WIRE(Place, part, file, line, kernel)
FUSECHECK_WIRE(WrongElement, tensor, is_gradient, index, got, expected, bound, wrong, all)
FUSECHECK_WIRE(Spoiled, worst, error, non_finite, unusual_values)
FUSECHECK_WIRE(ErrorMap, name, shape, columns, cells)
FUSECHECK_WIRE(OutputInfo, defined, shape, dtype, on_gpu, differentiable, aliases, address)
FUSECHECK_WIRE(BadOutput, flaw, got, expected, alias)
FUSECHECK_WIRE(Change, tensor, name, part, index, was, is, source)
FUSECHECK_WIRE(DeviceReport, message, barrier, kernel, writes)
FUSECHECK_WIRE(Raised, form, message, source, lacking)
FUSECHECK_WIRE(BadReplay, error)
FUSECHECK_WIRE(WorkerDeath, cause, patience, printed)
FUSECHECK_WIRE(Misused, mis_sized, reference_error)
FUSECHECK_WIRE(SanitizerReport, tool, lines)
FUSECHECK_WIRE(Detail, label, text)
FUSECHECK_WIRE(Quoted, summary, details)
FUSECHECK_WIRE(Symptom, kind, phase, tensors, evidence, places, worst, map, configurations,
               imprecise, costly, spoiled, kernels, waived)

FUSECHECK_WIRE(KernelLaunch, name, source, variant, grid, threads, backward, axes)
FUSECHECK_WIRE(Loop, source, repeated)
FUSECHECK_WIRE(KernelLines, kernel, file, lines, reached)
FUSECHECK_WIRE(Planted, kernel, source, instruction, equivalent)
FUSECHECK_WIRE(Trace, watched, launches, compiled, loops, other_gpus, shadow_full, edges,
               comparisons, lines, sites, planted)

FUSECHECK_WIRE(Compared, name, sees)
FUSECHECK_WIRE(Outcome, status, reason, symptoms, gradients, inputs, results, log, memory, cores,
               tiles, emulated, nearness, trace, lacks_gradient, compared, effort, seconds)
FUSECHECK_WIRE(Survey, status, reason, gradients, shapes, effort, seconds)
FUSECHECK_WIRE(Sample, failure, subject, arguments, gradients, limits, definitions)
FUSECHECK_WIRE(Hello, targets)
FUSECHECK_WIRE(Unusable, error)
FUSECHECK_WIRE(Reply, id, answer)

FUSECHECK_WIRE(LearnTask, answers)
FUSECHECK_WIRE(JudgeTask, subject, options)
FUSECHECK_WIRE(PlantTask, subject, mutant, measures)
FUSECHECK_WIRE(SurveyTask, subject, measures)
FUSECHECK_WIRE(SampleTask, subject, cores)
FUSECHECK_WIRE(RehearseTask, subject)
FUSECHECK_WIRE(Request, id, target, task)

// A packet arrives whole or not at all, so a worker that is killed leaves no half message.
bool send_packet(int socket, std::string_view bytes) {
  while (::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
    if (errno == EMSGSIZE)
      throw InputError("a message is too large to pass between driver and worker");
    if (errno != EINTR) return false;
  }
  return true;
}

std::optional<std::string> receive_packet(int socket) {
  ssize_t length = 0;
  do {
    length = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC);
  } while (length < 0 && errno == EINTR);
  if (length <= 0) return std::nullopt;
  std::string bytes(length, '\0');
  if (recv(socket, bytes.data(), bytes.size(), 0) != length) return std::nullopt;
  return bytes;
}

bool send(int socket, const Request& request) { return send_packet(socket, pack(request)); }
bool send(int socket, const Reply& reply) { return send_packet(socket, pack(reply)); }
std::optional<Request> receive_request(int socket) {
  return unpack<Request>(receive_packet(socket));
}
std::optional<Reply> receive_reply(int socket) { return unpack<Reply>(receive_packet(socket)); }

Progress& map_progress(int descriptor) {
  void* page = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return *static_cast<Progress*>(page);
}

}  // namespace fusecheck
