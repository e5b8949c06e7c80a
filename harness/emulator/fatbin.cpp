#include "harness/emulator/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "harness/emulator/fault.h"
#include "harness/emulator/instructions/architectures.h"

namespace fusecheck::emulator {
namespace {

struct Header {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t entry_bytes;
};

struct Entry {
  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t payload_bytes;
  uint32_t compressed_bytes;
  uint32_t options_offset;
  uint32_t isa_version;
  uint32_t architecture;
  uint64_t name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t plain_bytes;
};

constexpr uint32_t kMagic = 0xba55ed50;
constexpr uint16_t kPtxEntry = 1;
constexpr uint64_t kLz4 = 0x2000;
constexpr uint64_t kZstd = 0x8000;
constexpr uint64_t kSpecific = 0x100000;  // as in sm_90a
constexpr uint64_t kFamily = 0x200000;    // as in sm_100f
constexpr uint64_t kMaxPtxBytes = uint64_t{1} << 30U;

void require(bool condition) {
  if (!condition) unsupported("a damaged fat binary");
}

template <class T>
T read(std::span<const std::byte> bytes) {
  require(bytes.size() >= sizeof(T));
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

std::string unpack(const Entry& entry, std::span<const std::byte> payload) {
  const auto* source = reinterpret_cast<const char*>(payload.data());
  if ((entry.flags & (kLz4 | kZstd)) == 0) return {source, payload.size()};
  require(entry.compressed_bytes <= payload.size() && entry.plain_bytes <= kMaxPtxBytes);
  std::string text(entry.plain_bytes, '\0');
  if ((entry.flags & kZstd) != 0) {
    const size_t status = ZSTD_decompress(text.data(), text.size(), source, entry.compressed_bytes);
    require(ZSTD_isError(status) == 0);
  } else {
    require(LZ4_decompress_safe(source, text.data(), static_cast<int>(entry.compressed_bytes),
                                static_cast<int>(text.size())) >= 0);
  }
  return text;
}

std::string suffix_of(const Entry& entry) {
  if ((entry.flags & kSpecific) != 0) return "a";
  return (entry.flags & kFamily) != 0 ? "f" : "";
}

constexpr uint32_t kPlainDistance = 2;  // of code for the GPU's own architecture, with no suffix

// Lower is better.
uint32_t distance(const Entry& entry, uint32_t own) {
  const std::string suffix = suffix_of(entry);
  if (entry.architecture > own || (!suffix.empty() && entry.architecture != own))
    return kPlainDistance + own + entry.architecture;
  if (!suffix.empty()) return suffix == "a" ? 0 : 1;
  return kPlainDistance + own - entry.architecture;
}

// `header` is an entry's, which points to the options for ptxas.
uint32_t register_limit(const Entry& entry, std::span<const std::byte> header) {
  if (entry.options_offset == 0 || entry.options_offset > header.size() - 8) return 0;
  const auto [offset, length] = read<std::array<uint32_t, 2>>(header.subspan(entry.options_offset));
  if (offset > header.size() || length > header.size() - offset) return 0;
  const std::string_view options(reinterpret_cast<const char*>(header.data()) + offset, length);
  const size_t digits = options.find_first_of("0123456789", options.find("maxrregcount"));
  uint32_t limit = 0;
  if (digits != std::string_view::npos)
    std::from_chars(&options[digits], options.data() + length, limit);
  return limit;
}

}  // namespace

std::span<const std::byte> fatbin_at(const void* header) {
  const auto* start = static_cast<const std::byte*>(header);
  const auto fields = read<Header>({start, sizeof(Header)});
  require(fields.magic == kMagic);
  return {start, fields.header_bytes + fields.entry_bytes};
}

EmbeddedPtx extract_ptx(std::span<const std::byte> fatbin, Gpu gpu) {
  const auto own = static_cast<uint32_t>(properties_of(gpu).architecture);
  const auto header = read<Header>(fatbin);
  require(header.magic == kMagic && header.header_bytes <= fatbin.size());
  EmbeddedPtx found;
  std::optional<Entry> best;
  std::span<const std::byte> start;
  std::string own_suffix;  // of any code for this very GPU
  for (auto rest = fatbin.subspan(header.header_bytes); !rest.empty();) {
    const auto entry = read<Entry>(rest);
    require(entry.header_bytes >= sizeof(Entry) && entry.header_bytes <= rest.size() &&
            entry.payload_bytes <= rest.size() - entry.header_bytes && entry.architecture < 10'000);
    found.newest_architecture =
        std::max(found.newest_architecture, static_cast<int>(entry.architecture));
    if (entry.architecture == own && own_suffix.empty()) own_suffix = suffix_of(entry);
    if (entry.kind == kPtxEntry && (!best || distance(entry, own) < distance(*best, own))) {
      best = entry;
      start = rest;
    }
    rest = rest.subspan(entry.header_bytes + entry.payload_bytes);
  }
  if (!best || (!own_suffix.empty() && distance(*best, own) >= kPlainDistance)) {
    const std::string name = std::to_string(own) + own_suffix;
    unsupported("a binary with no PTX for sm_" + name + " (build with -gencode arch=compute_" +
                name + ",code=compute_" + name + ")" +
                (std::cmp_greater(found.newest_architecture, std::max(own, 90U))
                     ? advice_for(found.newest_architecture)
                     : ""));
  }
  found.text = unpack(*best, start.subspan(best->header_bytes, best->payload_bytes));
  found.text.resize(std::strlen(found.text.c_str()));
  found.register_limit = register_limit(*best, start.first(best->header_bytes));
  return found;
}

}  // namespace fusecheck::emulator
