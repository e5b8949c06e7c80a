// nvcc links a copy of the CUDA runtime into a program by default. That copy needs interfaces of
// the driver that are not public, so it cannot run on ours. Instead, before a program or a library
// registers its kernels, each of the copy's public functions is made to jump to the emulator's.
// They are found in the file's symbol table. A stripped file keeps its runtime, which is then
// named.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "harness/emulator/checkers/page_guard.h"
#include "harness/emulator/vendor_libraries.h"

namespace fusecheck::emulator {
namespace {

// The tables of a file that the loader has accepted. It has not looked at these, so none is
// trusted.
class ElfFile {
 public:
  explicit ElfFile(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    const auto size = static_cast<size_t>(lseek(file, 0, SEEK_END));
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (start != MAP_FAILED) bytes_ = {static_cast<const char*>(start), size};
    for (const Elf64_Ehdr& header : table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))) {
      sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
      section_names_ = header.e_shstrndx;
    }
  }
  ~ElfFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  const Elf64_Shdr* section(std::string_view name) const {
    for (const Elf64_Shdr& one : sections_) {
      if (text(section_names_, one.sh_name) == name) return &one;
    }
    return nullptr;
  }

  template <class T>
  std::span<const T> table(uint64_t offset, uint64_t bytes) const {
    if (offset > bytes_.size() || bytes > bytes_.size() - offset) return {};
    return {reinterpret_cast<const T*>(bytes_.data() + offset), bytes / sizeof(T)};
  }

  // From the section with this number.
  std::string_view text(uint32_t strings, uint32_t offset) const {
    if (strings >= sections_.size()) return {};
    const auto all = table<char>(sections_[strings].sh_offset, sections_[strings].sh_size);
    if (offset >= all.size()) return {};
    return {&all[offset], strnlen(&all[offset], all.size() - offset)};
  }

 private:
  std::span<const char> bytes_;
  std::span<const Elf64_Shdr> sections_;
  uint32_t section_names_ = 0;
};

// movabs r11, target; jmp r11
struct [[gnu::packed]] FarJump {
  std::array<uint8_t, 2> move{0x49, 0xbb};
  const void* target = nullptr;
  std::array<uint8_t, 3> jump{0x41, 0xff, 0xe3};
};

void write_jump(uint64_t address, const void* target) {
  const FarJump jump{.target = target};
  auto* page = std::bit_cast<void*>(address - address % kHostPageBytes);
  const size_t bytes = address % kHostPageBytes + sizeof(jump);
  // It stays executable, so that a system which forbids this leaves the code as it was.
  if (mprotect(page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
  std::memcpy(std::bit_cast<void*>(address), &jump, sizeof(jump));
  mprotect(page, bytes, PROT_READ | PROT_EXEC);
}

// What a build with the shared runtime would call, if that is the emulator's.
const void* own_function(const std::string& name) {
  const auto file_of = [](const void* address) {
    Dl_info about{};
    return dladdr(address, &about) != 0 ? about.dli_fbase : nullptr;
  };
  const void* found = dlsym(RTLD_DEFAULT, name.c_str());
  return file_of(found) == file_of(reinterpret_cast<const void*>(write_jump)) ? found : nullptr;
}

void replace_static_runtime(const link_map& loaded) {
  const bool is_program = *loaded.l_name == 0;
  if (!is_program && is_vendor_library(loaded.l_name)) return;
  const ElfFile file(is_program ? "/proc/self/exe" : loaded.l_name);
  const Elf64_Shdr* symbols = file.section(".symtab");
  if (symbols == nullptr || (!is_program && file.section(".nv_fatbin") == nullptr)) return;
  std::vector<uint64_t> starts;
  std::vector<std::pair<uint64_t, std::string>> found;
  for (const Elf64_Sym& symbol : file.table<Elf64_Sym>(symbols->sh_offset, symbols->sh_size)) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    starts.push_back(symbol.st_value);
    const std::string_view name = file.text(symbols->sh_link, symbol.st_name);
    if (name.starts_with("cuda") || name.starts_with("__cuda"))
      found.emplace_back(symbol.st_value, name);
  }
  // A program may define a few such functions itself, but never this one.
  const auto is_of_runtime = [](const auto& one) {
    return one.second == "__cudaRegisterFatBinary";
  };
  if (std::ranges::none_of(found, is_of_runtime)) return;
  std::ranges::sort(starts);
  for (const auto& [start, name] : found) {
    const auto next = std::ranges::upper_bound(starts, start);
    const void* target = own_function(name);
    const uint64_t address = loaded.l_addr + start;
    if (target != nullptr && std::bit_cast<uint64_t>(target) != address && next != starts.end() &&
        *next - start >= sizeof(FarJump))
      write_jump(address, target);
  }
}

}  // namespace
}  // namespace fusecheck::emulator

// The C library's start-up code in each program and library calls this hook of the profiler, if it
// exists, before any of that file's constructors. Ours may not have run either.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __gmon_start__() {
  Dl_info about{};
  link_map* loaded = nullptr;
  if (dladdr1(__builtin_return_address(0), &about, reinterpret_cast<void**>(&loaded),
              RTLD_DL_LINKMAP) != 0)
    fusecheck::emulator::replace_static_runtime(*loaded);
}
