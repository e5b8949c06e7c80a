#include "harness/emulator/runtime/functions.h"

#include <cstring>

#include "harness/emulator/fatbin.h"
#include "harness/emulator/runtime/errors.h"

namespace fusecheck::emulator {
namespace {

// Never destroyed, like the machine.
std::map<const void*, Symbol>& symbols() {
  static auto* all = new std::map<const void*, Symbol>;
  return *all;
}

}  // namespace

Module& Binary::module() {
  if (loaded) return *loaded;
  EmbeddedPtx ptx = extract_ptx(fatbin_at(fatbin), machine().profile.gpu);
  loaded = std::make_unique<Module>(std::move(ptx.text), machine().memory);
  loaded->register_limit = ptx.register_limit;
  loaded->newest_architecture = ptx.newest_architecture;
  return *loaded;
}

Binary* load_binary(const void* image) {
  const auto* text = static_cast<const char*>(image);
  const auto starts_with = [&](const char* magic) { return std::strncmp(text, magic, 4) == 0; };
  if (starts_with("\177ELF")) unsupported("a cubin, which holds no PTX");
  auto binary = std::make_unique<Binary>();
  if (starts_with("\x50\xed\x55\xba")) {
    binary->fatbin = image;
    binary->module();
  } else {
    binary->loaded = std::make_unique<Module>(text, machine().memory);
  }
  return binary.release();
}

void unload_binary(Binary* binary) {
  const std::scoped_lock lock(machine().mutex);
  std::erase_if(symbols(), [&](const auto& entry) { return entry.second.binary == binary; });
  delete binary;
}

void add_symbol(const void* address, Binary* binary, std::string name) {
  const std::scoped_lock lock(machine().mutex);
  symbols()[address] = {binary, std::move(name)};
}

const void* kernel_handle(Binary* binary, const std::string& name) {
  const auto& functions = binary->module().syntax().functions;
  const auto function = functions.find(name);
  if (function == functions.end() || !function->second.is_kernel) return nullptr;
  symbols().try_emplace(&function->second, Symbol{binary, name});
  return &function->second;
}

Symbol& symbol_at(const void* address) {
  const auto found = symbols().find(address);
  if (found == symbols().end()) unsupported("a kernel or variable that was never registered");
  return found->second;
}

}  // namespace fusecheck::emulator
