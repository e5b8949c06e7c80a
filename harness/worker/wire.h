// Packs plain structs into bytes for a process of the same build. JSON would cost a seventh of a
// small case's time.
#pragma once

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

namespace fusecheck {

// A struct takes part through `template <class Wire> void transfer(Wire&, Struct&)`, which passes
// all its members to the wire. One function serves both directions.
template <bool Writes>
class Wire {
 public:
  std::string bytes;

  template <class... T>
  void operator()(T&... values) {
    (pass(values), ...);
  }

 private:
  void raw(void* data, size_t size) {
    if constexpr (Writes) {
      bytes.append(static_cast<const char*>(data), size);
    } else {
      if (size > bytes.size() - read_) throw std::runtime_error("a worker sent a damaged message");
      std::memcpy(data, bytes.data() + read_, size);
      read_ += size;
    }
  }

  template <class Sequence>
  void pass_size(Sequence& sequence) {
    size_t size = sequence.size();
    pass(size);
    if (!Writes) sequence.resize(size);
  }

  template <class T>
  void pass(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      raw(&value, sizeof(T));
    } else {
      transfer(*this, value);
    }
  }

  void pass(std::string& text) {
    pass_size(text);
    raw(text.data(), text.size());
  }

  template <class T>
  void pass(std::vector<T>& items) {
    pass_size(items);
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (!items.empty()) raw(items.data(), items.size() * sizeof(T));
    } else {
      for (T& item : items) pass(item);
    }
  }

  template <class... T>
  void pass(std::variant<T...>& variant) {
    size_t index = variant.index();
    pass(index);
    size_t position = 0;
    if (!Writes) ((position++ == index ? void(variant = T{}) : void()), ...);
    std::visit([this](auto& value) { pass(value); }, variant);
  }

  size_t read_ = 0;
};

template <class Message>
std::string pack(const Message& message) {
  Wire<true> wire;
  wire(const_cast<Message&>(message));  // writing changes nothing
  return std::move(wire.bytes);
}

// Whatever follows the message is ignored.
template <class Message>
std::optional<Message> unpack(std::optional<std::string> bytes) {
  if (!bytes) return std::nullopt;
  Wire<false> wire;
  wire.bytes = std::move(*bytes);
  Message message;
  wire(message);
  return message;
}

}  // namespace fusecheck
