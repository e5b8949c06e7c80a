#include "harness/worker/protocol.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "harness/common/error.h"
#include "harness/worker/wire_case.h"

namespace fusecheck {

template <class W>
void transfer(W& wire, TargetInfo& value) {
  auto& [name, signature, dtypes, layouts, skip, backward, non_finite, optional, compiles, notes,
         autocast, graphs, constants] = value;
  wire(name, signature, dtypes, layouts, skip, backward, non_finite, optional, compiles, notes,
       autocast, graphs, constants);
}

template <class W>
void transfer(W& wire, Sample& value) {
  auto& [subject, arguments, gradients, limits, definitions, consumes, sees, autotuned, tiles,
         steady] = value;
  wire(subject, arguments, gradients, limits, definitions, consumes, sees, autotuned, tiles,
       steady);
}

template <class W>
void transfer(W& wire, Detail& value) {
  auto& [label, text] = value;
  wire(label, text);
}

template <class W>
void transfer(W& wire, ErrorMap& value) {
  auto& [name, shape, columns, cells] = value;
  wire(name, shape, columns, cells);
}

template <class W>
void transfer(W& wire, Symptom& value) {
  auto& [kind, summary, subjects, details, imprecise, costly, map, steady] = value;
  wire(kind, summary, subjects, details, imprecise, costly, map, steady);
}

template <class W>
void transfer(W& wire, KernelLaunch& value) {
  auto& [name, source, variant, grid, threads, backward, axes] = value;
  wire(name, source, variant, grid, threads, backward, axes);
}

template <class W>
void transfer(W& wire, Loop& value) {
  auto& [source, repeated] = value;
  wire(source, repeated);
}

template <class W>
void transfer(W& wire, Compared& value) {
  auto& [name, sees] = value;
  wire(name, sees);
}

template <class W>
void transfer(W& wire, KernelLines& value) {
  auto& [kernel, file, lines, reached] = value;
  wire(kernel, file, lines, reached);
}

template <class W>
void transfer(W& wire, Planted& value) {
  auto& [kernel, source, instruction, equivalent] = value;
  wire(kernel, source, instruction, equivalent);
}

template <class W>
void transfer(W& wire, Trace& value) {
  auto& [watched, launches, compiled, loops, edges, comparisons, lines, sites, planted] = value;
  wire(watched, launches, compiled, loops, edges, comparisons, lines, sites, planted);
}

template <class W>
void transfer(W& wire, Outcome& value) {
  auto& [status, reason, symptoms, gradients, shapes, largest, digest, log, memory, cores, sample,
         emulated, nearness, trace, results, refused, lacks_gradient, compared, effort, seconds] =
      value;
  wire(status, reason, symptoms, gradients, shapes, largest, digest, log, memory, cores, sample,
       emulated, nearness, trace, results, refused, lacks_gradient, compared, effort, seconds);
}

template <class W>
void transfer(W& wire, Request& value) {
  auto& [target, subject, survey, impatient, digest, sample, cores, traced, watched, metered,
         gauged, known, rehearsal, thrifty, mutant, id] = value;
  wire(target, subject, survey, impatient, digest, sample, cores, traced, watched, metered, gauged,
       known, rehearsal, thrifty, mutant, id);
}

template <class W>
void transfer(W& wire, Reply& value) {
  auto& [form, id, targets, outcome, wait_status, error] = value;
  wire(form, id, targets, outcome, wait_status, error);
}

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
