#include "harness/emulator/module.h"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "harness/emulator/fault.h"
#include "harness/emulator/linker.h"

namespace fusecheck::emulator {
namespace {

// The C++ library refuses to demangle a name as long as CUTLASS's. Its start is a row of names,
// each after its length.
std::string last_plain_name(std::string_view mangled) {
  std::string_view last = mangled;
  mangled.remove_prefix(mangled.starts_with("_ZN") ? 3 : 2);
  for (size_t length = 0;; mangled.remove_prefix(last.size())) {
    const auto [end, error] =
        std::from_chars(mangled.data(), mangled.data() + mangled.size(), length);
    if (error != std::errc()) return std::string(last);
    mangled.remove_prefix(end - mangled.data());
    last = mangled.substr(0, length);
  }
}

}  // namespace

Module::Module(std::string text, AddressMap& global)
    : text_(std::move(text)), syntax_(ptx::parse_module(text_)), global_(global) {}

Module::~Module() {
  for (const auto& [name, range] : variables_) global_.remove(range.begin);
}

const Program& Module::kernel(const std::string& name) {
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  const auto function = syntax_.functions.find(name);
  if (function == syntax_.functions.end() || !function->second.is_kernel ||
      function->second.body == 0) {
    unsupported("a kernel that is not in its PTX: " + demangle(name));
  }
  return kernels_[name] = link(*this, function->second);
}

const Range& Module::variable(std::string_view name) {
  if (const auto known = variables_.find(name); known != variables_.end()) return known->second;
  const auto declared = syntax_.variables.find(name);
  if (declared == syntax_.variables.end()) unsupported("the address of " + demangle(name));
  const ptx::Variable& variable = declared->second;

  constexpr uint64_t gap = 256;
  std::byte* start = memory_.emplace_back(variable.bytes + variable.alignment + gap).data();
  start += (0 - reinterpret_cast<uint64_t>(start)) % variable.alignment;
  const auto address = reinterpret_cast<uint64_t>(start);
  const Range& range =
      variables_[variable.name] = {address, address + variable.bytes, demangle(name)};
  global_.add(range);
  for (const ptx::Operand& value : variable.initial) {
    // A function's address stays zero: calls through pointers are unsupported where they happen.
    uint64_t bits =
        value.kind == ptx::Operand::Kind::symbol ? 0 : literal_bits(value, variable.type);
    if (syntax_.variables.contains(value.name))
      bits = this->variable(value.name).begin + value.bits;
    std::memcpy(start, &bits, size_of(variable.type));
    start += size_of(variable.type);
  }
  return range;
}

uint64_t literal_bits(const ptx::Operand& literal, Type type) {
  using Kind = ptx::Operand::Kind;
  if (is_integer(type) || type == Type::pred) return literal.bits;
  if (literal.kind == Kind::integer && is_half(type)) return literal.bits;
  if (literal.kind == Kind::float32 && type == Type::f32) return literal.bits;
  auto value = std::bit_cast<double>(literal.bits);
  if (literal.kind == Kind::integer)
    value = static_cast<double>(static_cast<int64_t>(literal.bits));
  if (literal.kind == Kind::float32) value = decode_float(literal.bits, kFloat32);
  if (type == Type::f64) return std::bit_cast<uint64_t>(value);
  if (type == Type::f32) return encode_float(value, kFloat32);
  return encode_float(value, is_bfloat(type) ? kBfloat16 : kFloat16);
}

std::string demangle(std::string_view name, bool with_arguments) {
  constexpr size_t longest = 200;
  std::string text(name);
  if (!name.starts_with("_Z")) return text;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!plain) return last_plain_name(name);
  // Keep the last name alone: "ns::kernel<float>(Args)::tile" becomes "tile".
  std::string last;
  int depth = 0;
  bool in_arguments = false;
  for (const char c : std::string_view(plain.get())) {
    if (depth == 0) in_arguments = with_arguments && c == '<';
    if (c == '<' || c == '(') ++depth;
    if (depth == 0 || in_arguments) last += c;
    if (depth == 0 && (c == ':' || c == ' ')) last.clear();
    if (c == '>' || c == ')') --depth;
  }
  if (last.size() > longest && with_arguments) last = last.substr(0, longest) + "...>";
  return last.empty() ? text : last;
}

}  // namespace fusecheck::emulator
