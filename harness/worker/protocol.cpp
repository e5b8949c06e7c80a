#include "harness/worker/protocol.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "harness/common/error.h"
#include "harness/worker/wire.h"

namespace fusecheck {

// Each binds all of a struct's members, so that a new one cannot be forgotten.

template <class W>
void transfer(W& wire, Layout& value) {
  auto& [strides, offset, storage, shares] = value;
  wire(strides, offset, storage, shares);
}

template <class W>
void transfer(W& wire, TensorCase& value) {
  auto& [name, present, dtype, shape, traits, layout, values, domain, grad, fitted, idle] = value;
  wire(name, present, dtype, shape, traits, layout, values, domain, grad, fitted, idle);
}

template <class W>
void transfer(W& wire, NamedScalar& value) {
  auto& [name, scalar] = value;
  wire(name, scalar);
}

template <class W>
void transfer(W& wire, Case& value) {
  auto& [dtype, size_names, sizes, scalars, arguments, gradients, circumstances, misuse] = value;
  wire(dtype, size_names, sizes, scalars, arguments, gradients, circumstances, misuse);
}

template <class W>
void transfer(W& wire, TargetInfo& value) {
  auto& [name, signature, dtypes, layouts, skip, backward, non_finite, optional, compiles, notes] =
      value;
  wire(name, signature, dtypes, layouts, skip, backward, non_finite, optional, compiles, notes);
}

template <class W>
void transfer(W& wire, Sample& value) {
  auto& [subject, arguments, gradients, limits, definitions, consumes, sees, autotuned] = value;
  wire(subject, arguments, gradients, limits, definitions, consumes, sees, autotuned);
}

template <class W>
void transfer(W& wire, Detail& value) {
  auto& [label, text] = value;
  wire(label, text);
}

template <class W>
void transfer(W& wire, Symptom& value) {
  auto& [kind, summary, subjects, details, imprecise, costly] = value;
  wire(kind, summary, subjects, details, imprecise, costly);
}

template <class W>
void transfer(W& wire, Outcome& value) {
  auto& [status, reason, symptoms, gradients, shapes, largest, digest, log, memory, tf32, sample,
         emulated] = value;
  wire(status, reason, symptoms, gradients, shapes, largest, digest, log, memory, tf32, sample,
       emulated);
}

template <class W>
void transfer(W& wire, Request& value) {
  auto& [target, subject, survey, impatient, digest, sample, tf32, id] = value;
  wire(target, subject, survey, impatient, digest, sample, tf32, id);
}

template <class W>
void transfer(W& wire, Reply& value) {
  auto& [form, id, targets, outcome, wait_status, error] = value;
  wire(form, id, targets, outcome, wait_status, error);
}

namespace {

template <class Message>
std::string pack(const Message& message) {
  Wire<true> wire;
  wire(const_cast<Message&>(message));  // writing changes nothing
  return std::move(wire.bytes);
}

// A packet arrives whole or not at all, so a worker that is killed leaves no half message.
bool send_packet(int socket, const std::string& bytes) {
  while (::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
    if (errno == EMSGSIZE)
      throw InputError("a message is too large to pass between driver and worker");
    if (errno != EINTR) return false;
  }
  return true;
}

template <class Message>
std::optional<Message> receive_packet(int socket) {
  ssize_t length = 0;
  do {
    length = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC);
  } while (length < 0 && errno == EINTR);
  if (length <= 0) return std::nullopt;
  Wire<false> wire;
  wire.bytes.resize(length);
  if (recv(socket, wire.bytes.data(), wire.bytes.size(), 0) != length) return std::nullopt;
  Message message;
  wire(message);
  return message;
}

}  // namespace

bool send(int socket, const Request& request) { return send_packet(socket, pack(request)); }
bool send(int socket, const Reply& reply) { return send_packet(socket, pack(reply)); }
std::optional<Request> receive_request(int socket) { return receive_packet<Request>(socket); }
std::optional<Reply> receive_reply(int socket) { return receive_packet<Reply>(socket); }

Progress& map_progress(int descriptor) {
  void* page = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return *static_cast<Progress*>(page);
}

}  // namespace fusecheck
