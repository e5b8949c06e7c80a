#include "harness/worker/protocol.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "harness/cases/case_json.h"

namespace fusecheck {

// NOLINTBEGIN: the macros' own code
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TargetInfo, name, signature, dtypes, layouts, skip, backward, non_finite)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Detail, label, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symptom, kind, summary, subjects, details, imprecise, costly)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, status, reason, symptoms, output_shapes, largest_intermediate, input_digest, peak_memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, target, survey, impatient, digest, id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, form, id, targets, outcome, wait_status, error)
// NOLINTEND

namespace {

// A packet arrives whole or not at all, so a worker that is killed leaves no half message. It holds
// the message's own fields, a line break, and its case or tensors.
template <class Message>
bool send_packet(int socket, const Message& message, const Json& tensors) {
  const std::string text =
      nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n" +
      write_json(tensors, false);
  while (::send(socket, text.data(), text.size(), MSG_NOSIGNAL) < 0) {
    if (errno == EMSGSIZE) throw InputError("a message is too large to pass between driver and worker");
    if (errno != EINTR) return false;
  }
  return true;
}

template <class Message>
bool receive_packet(int socket, Message& message, Json& tensors) {
  ssize_t length = 0;
  do {
    length = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC);
  } while (length < 0 && errno == EINTR);
  if (length <= 0) return false;
  std::string text(length, '\0');
  if (recv(socket, text.data(), text.size(), 0) != length) return false;
  const size_t split = text.find('\n');
  message = nlohmann::json::parse(text.substr(0, split)).get<Message>();
  tensors = Json::parse(text.substr(split));
  return true;
}

}  // namespace

bool send(int socket, const Request& request) {
  return send_packet(socket, request, to_json(request.subject));
}

bool send(int socket, const Reply& reply) {
  return send_packet(socket, reply, to_json(reply.outcome.gradients));
}

std::optional<Request> receive_request(int socket) {
  Request request;
  Json subject;
  if (!receive_packet(socket, request, subject)) return std::nullopt;
  request.subject = read_case(JsonReader(subject));
  return request;
}

std::optional<Reply> receive_reply(int socket) {
  Reply reply;
  Json gradients;
  if (!receive_packet(socket, reply, gradients)) return std::nullopt;
  reply.outcome.gradients = read_tensors(JsonReader(gradients));
  return reply;
}

Progress& map_progress(int descriptor) {
  void* page = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return *static_cast<Progress*>(page);
}

}  // namespace fusecheck
