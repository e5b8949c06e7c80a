// Device printf. Its text goes to the standard output at once.
#include <cstdio>
#include <cstring>

#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

// A GPU's buffer holds as much, and drops the rest of a launch's text too.
constexpr uint64_t kMaxPrinted = uint64_t{1} << 20U;
constexpr size_t kMaxString = 4096;

// Reads memory as the warp's one active lane.
template <class T>
T load(Warp& warp, uint64_t address) {
  return *reinterpret_cast<T*>(resolve_one(warp, std::countr_zero(warp.active), Space::generic,
                                           address, sizeof(T), sizeof(T)));
}

std::string load_string(Warp& warp, uint64_t address) {
  if (address == 0) return "(null)";
  std::string text;
  while (text.size() < kMaxString) {
    const char c = load<char>(warp, address++);
    if (c == '\0') break;
    text += c;
  }
  return text;
}

template <class T>
T take(Warp& warp, uint64_t& next) {
  next += (0 - next) % sizeof(T) + sizeof(T);
  return load<T>(warp, next - sizeof(T));
}

template <class T>
std::string formatted(const std::string& specification, T value) {
  std::string text(kMaxString + 1, '\0');
  std::snprintf(text.data(), text.size(), specification.c_str(), value);
  return text.substr(0, text.find('\0'));
}

// `flags` is what stands between the percent sign and the length.
std::string convert(Warp& warp, const std::string& flags, bool wide, char type, uint64_t& next) {
  const std::string specification = "%" + flags + type;
  const auto is = [&](std::string_view types) {
    return types.find(type) != std::string_view::npos;
  };
  if (is("diouxX") && wide)
    return formatted("%" + flags + "ll" + type, take<long long>(warp, next));
  if (is("diouxXc")) return formatted(specification, take<int>(warp, next));
  if (is("aAeEfFgG")) return formatted(specification, take<double>(warp, next));
  if (is("p")) return formatted(specification, take<void*>(warp, next));
  if (is("s"))
    return formatted(specification, load_string(warp, take<uint64_t>(warp, next)).c_str());
  return is("%") ? "%" : specification;
}

std::string render(Warp& warp, const std::string& format, uint64_t next) {
  constexpr size_t most_flags = 8;
  std::string text;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t length = format.find_first_not_of("#0- +.123456789", at + 1);
    const size_t type = format.find_first_not_of("hlzjt", length);
    if (format[at] != '%' || type == std::string::npos || length - at > most_flags) {
      text += format[at];
      continue;
    }
    text += convert(warp, format.substr(at + 1, length - at - 1),
                    type > length && format[length] != 'h', format[type], next);
    at = type;
  }
  return text;
}

// Operands: the generic addresses of vprintf's two parameters.
void print(Warp& warp, const Instruction& instruction) {
  const Mask active = warp.active;
  uint64_t& printed = warp.block->grid->printed;
  for_each_lane(active, [&](uint32_t lane) {
    if (printed >= kMaxPrinted) return;
    warp.active = 1U << lane;
    const auto parameter = [&](size_t i) {
      return load<uint64_t>(warp, Lanes<uint64_t>(warp, instruction.operands[i])[lane]);
    };
    const std::string text = render(warp, load_string(warp, parameter(0)), parameter(1));
    printed += std::fwrite(text.data(), 1, text.size(), stdout);
  });
  warp.active = active;
}

}  // namespace

void decode_print(Decoder& decoder) {
  const auto parameters = decoder.items(decoder.operand_count() - 1);
  if (parameters.size() != 2) decoder.reject();
  const auto address = [&](const ptx::Operand& parameter) {
    if (parameter.kind != ptx::Operand::Kind::variable) decoder.reject();
    return decoder.literal(kLocalWindow + decoder.frame().variables[parameter.index].value,
                           Type::u64);
  };
  decoder.linker().program().prints = true;
  decoder.emit(print, {address(parameters[0]), address(parameters[1])});
}

}  // namespace fusecheck::emulator
