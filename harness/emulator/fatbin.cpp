#include "harness/emulator/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>
#include <optional>

#include "harness/emulator/fault.h"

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

// Lower is better: the newest that sm_80 runs, or failing that the oldest of the rest.
uint32_t distance(const Entry& entry) {
  return entry.architecture <= 80 ? 80 - entry.architecture : entry.architecture;
}

}  // namespace

std::span<const std::byte> fatbin_at(const void* header) {
  const auto* start = static_cast<const std::byte*>(header);
  const auto fields = read<Header>({start, sizeof(Header)});
  require(fields.magic == kMagic);
  return {start, fields.header_bytes + fields.entry_bytes};
}

std::string extract_ptx(std::span<const std::byte> fatbin) {
  const auto header = read<Header>(fatbin);
  require(header.magic == kMagic && header.header_bytes <= fatbin.size());
  std::optional<Entry> best;
  std::span<const std::byte> payload;
  for (auto rest = fatbin.subspan(header.header_bytes); !rest.empty();) {
    const auto entry = read<Entry>(rest);
    require(entry.header_bytes >= sizeof(Entry) && entry.header_bytes <= rest.size() &&
            entry.payload_bytes <= rest.size() - entry.header_bytes);
    if (entry.kind == kPtxEntry && (!best || distance(entry) < distance(*best))) {
      best = entry;
      payload = rest.subspan(entry.header_bytes, entry.payload_bytes);
    }
    rest = rest.subspan(entry.header_bytes + entry.payload_bytes);
  }
  if (!best) {
    unsupported("a binary with no PTX (build with -gencode arch=compute_80,code=compute_80)");
  }
  std::string text = unpack(*best, payload);
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace fusecheck::emulator
