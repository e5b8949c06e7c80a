// Packs plain structs into bytes for a process of the same build, with cereal. JSON would cost a
// seventh of a small case's time.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

// Names all of a struct's members. They are bound, so that a new one cannot be forgotten.
#define FUSECHECK_WIRE(Struct, ...)                  \
  template <class Archive>                           \
  void serialize(Archive& archive, Struct& packed) { \
    auto& [__VA_ARGS__] = packed;                    \
    archive(__VA_ARGS__);                            \
  }

namespace fusecheck {

template <class Archive, class Struct>
  requires(std::is_class_v<Struct> && std::is_aggregate_v<Struct> &&
           std::is_trivially_copyable_v<Struct> && !requires(Struct packed) { packed.size(); } &&
           !std::is_same_v<Struct, std::monostate>)
void serialize(Archive& archive, Struct& packed) {
  archive(cereal::binary_data(&packed, sizeof(packed)));
}

template <class Message>
std::string pack(const Message& message) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(message);
  return std::move(bytes).str();
}

// Whatever follows the message is ignored.
template <class Message>
std::optional<Message> unpack(std::optional<std::string> packet) {
  if (!packet) return std::nullopt;
  std::istringstream bytes(std::move(*packet));
  Message message;
  cereal::BinaryInputArchive{bytes}(message);
  return message;
}

}  // namespace fusecheck
