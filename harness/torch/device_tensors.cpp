#include "harness/torch/device_tensors.h"

#include <cstring>
#include <set>

#include "harness/cases/layout.h"
#include "harness/numbers/random.h"
#include "harness/torch/tensors.h"

namespace fusecheck {
namespace {

constexpr size_t kSparseFrom = size_t{256} << 20U;
constexpr size_t kPage = 4096;
constexpr size_t kMaxSparsePages = size_t{1} << 16U;

std::vector<ByteRange> used_pages(const std::vector<TensorCase>& tensors,
                                  const std::vector<size_t>& members, size_t bytes) {
  std::set<size_t> pages;
  for (const size_t member : members) {
    const TensorCase& tensor = tensors[member];
    for_each_element(tensor.shape, tensor.layout, [&](const Shape&, int64_t position) {
      pages.insert(position * size_of(tensor.dtype) / kPage);
    });
  }
  if (pages.size() > kMaxSparsePages) throw std::bad_alloc();
  std::vector<ByteRange> ranges;
  for (const size_t page : pages) {
    if (ranges.empty() || ranges.back().end != page * kPage) ranges.push_back({page * kPage});
    ranges.back().end = std::min(bytes, (page + 1) * kPage);
  }
  return ranges;
}

}  // namespace

std::byte* DeviceTensors::Buffer::at(size_t byte) {
  Segment& segment = *(std::ranges::upper_bound(segments, byte, {}, &Segment::begin) - 1);
  return &segment.bytes[byte - segment.begin];
}

DeviceTensors::DeviceTensors(const std::vector<TensorCase>& described,
                             const std::vector<Elements>& elements, std::vector<Role> roles,
                             Poison poison)
    : described_(described),
      roles_(std::move(roles)),
      buffers_(described.size()),
      tensors_(described.size()) {
  for (size_t i = 0; i < described.size(); ++i) {
    if (described[i].exists() && !described[i].layout.shares) build(i, elements, poison);
  }
}

std::vector<size_t> DeviceTensors::members(size_t root) const {
  std::vector<size_t> all{root};
  for (size_t i = root + 1; i < described_.size(); ++i) {
    if (described_[i].exists() && described_[i].layout.shares == static_cast<int64_t>(root))
      all.push_back(i);
  }
  return all;
}

void DeviceTensors::build(size_t root, const std::vector<Elements>& elements, Poison poison) {
  const TensorCase& owner = described_[root];
  const size_t width = size_of(owner.dtype);
  const size_t bytes = owner.layout.storage * width;
  const bool sparse = bytes >= kSparseFrom;
  const std::vector<ByteRange> used =
      sparse ? used_pages(described_, members(root), bytes) : std::vector<ByteRange>{{0, bytes}};
  const c10::Device device(c10::kCUDA,
                           static_cast<c10::DeviceIndex>(current_device().executor.ordinal()));
  const c10::OptionalDeviceGuard guard(device.index() > 0 ? std::optional(device) : std::nullopt);
  Buffer& buffer = buffers_[root];
  buffer.start = sparse ? current_device().allocator.allocate_sparse(bytes, owner.name, used)
                        : current_device().allocator.allocate(bytes, owner.name);
  if (buffer.start == nullptr && bytes > 0) throw std::bad_alloc();
  const c10::Storage storage(c10::Storage::use_byte_size_t(), bytes,
                             {buffer.start, buffer.start,
                              [](void* start) { current_device().allocator.free(start); }, device});
  for (const ByteRange& range : used) {
    buffer.segments.push_back(
        {range.begin, std::vector(range.end - range.begin, std::byte{poison.gaps})});
  }
  for (const size_t member : members(root)) {
    const TensorCase& tensor = described_[member];
    tensors_[member] = at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage(storage), c10::DispatchKeySet(c10::DispatchKey::CUDA),
        c10::scalarTypeToTypeMeta(scalar_type(tensor.dtype)));
    tensors_[member].unsafeGetTensorImpl()->set_sizes_and_strides(
        tensor.shape, tensor.layout.strides, tensor.layout.offset);
  }
  fill(root, elements, poison);
}

void DeviceTensors::fill(size_t root, const std::vector<Elements>& elements, Poison poison) {
  Buffer& buffer = buffers_[root];
  const size_t width = size_of(described_[root].dtype);
  for (const size_t member : members(root)) {
    const TensorCase& tensor = described_[member];
    const std::byte* next = elements[member].data();
    const auto place = [&](int64_t position, size_t count) {
      if (roles_[member] == Role::out) {
        std::memset(buffer.at(position * width), poison.fresh, count);
      } else {
        std::memcpy(buffer.at(position * width), std::exchange(next, next + count), count);
      }
    };
    if (is_contiguous(tensor) && !elements[member].empty()) {
      place(tensor.layout.offset, elements[member].size());
    } else {
      for_each_element(tensor.shape, tensor.layout,
                       [&](const Shape&, int64_t position) { place(position, width); });
    }
  }
  for (const Segment& segment : buffer.segments) {
    if (!segment.bytes.empty())
      current_device().memory.write(buffer.start + segment.begin, segment.bytes);
  }
  current_device().memory.declare_argument(buffer.start,
                                           std::ranges::all_of(members(root), [&](size_t member) {
                                             return roles_[member] == Role::input;
                                           }));
}

void DeviceTensors::refill(const std::vector<Elements>& elements, Poison poison) {
  for (size_t i = 0; i < described_.size(); ++i) {
    if (!described_[i].exists()) continue;
    // A tensor that was given another storage may have freed the one that was put there.
    if (!described_[i].layout.shares && tensors_[i].storage().data() == buffers_[i].start)
      fill(i, elements, poison);
    tensors_[i].unsafeGetTensorImpl()->bump_version();
    // After work in place, the next backward would go on into the graph of the earlier values.
    if (tensors_[i].grad_fn()) tensors_[i].detach_();
  }
}

std::vector<std::span<std::byte>> DeviceTensors::ranges() const {
  std::vector<std::span<std::byte>> all;
  for (const Buffer& buffer : buffers_) {
    for (const Segment& segment : buffer.segments) {
      if (!segment.bytes.empty())
        all.emplace_back(buffer.start + segment.begin, segment.bytes.size());
    }
  }
  return all;
}

DeviceTensors::Buffer DeviceTensors::read_back(size_t root) const {
  Buffer now = buffers_[root];
  for (Segment& segment : now.segments)
    current_device().allocator.read(segment.bytes, now.start + segment.begin);
  return now;
}

// Leaves in the remembered bytes whatever was seen in a view, so that only the gaps can still
// differ.
void DeviceTensors::compare(size_t root, Buffer& now, std::vector<Change>& changes) {
  Buffer& before = buffers_[root];
  const auto same = [&] {
    return std::ranges::equal(before.segments, now.segments, [](const auto& was, const auto& is) {
      return was.bytes.empty() ||
             std::memcmp(was.bytes.data(), is.bytes.data(), was.bytes.size()) == 0;
    });
  };
  if (same()) return;
  for (const size_t member : members(root)) {
    const TensorCase& tensor = described_[member];
    const size_t width = size_of(tensor.dtype);
    bool reported = roles_[member] != Role::input;
    for_each_element(tensor.shape, tensor.layout, [&](const Shape& index, int64_t position) {
      std::byte* was = before.at(position * width);
      const std::byte* is = now.at(position * width);
      if (std::memcmp(was, is, width) == 0) return;
      if (!std::exchange(reported, true)) {
        changes.push_back({member, tensor.name, Change::Part::element, index,
                           load_number(was, tensor.dtype), load_number(is, tensor.dtype)});
      }
      std::memcpy(was, is, width);
    });
  }
  if (!same()) changes.push_back({root, described_[root].name, Change::Part::gap});
}

std::vector<Change> DeviceTensors::find_changes() {
  std::vector<Change> changes;
  for (size_t i = 0; i < described_.size(); ++i) {
    const TensorCase& tensor = described_[i];
    if (!tensor.exists()) continue;
    if (roles_[i] == Role::input &&
        (tensors_[i].sizes() != tensor.shape || tensors_[i].strides() != tensor.layout.strides)) {
      changes.push_back({i, tensor.name, Change::Part::shape});
    }
    // A tensor that was given another storage may have freed the one that was put there.
    if (tensor.layout.shares || tensors_[i].storage().data() != buffers_[i].start) continue;
    Buffer now = read_back(i);
    const size_t first = changes.size();
    compare(i, now, changes);
    for (Change& change : std::span(changes).subspan(first))
      change.source = current_device().memory.writer_of(now.start);
    buffers_[i] = std::move(now);
  }
  return changes;
}

uint64_t DeviceTensors::digest() const {
  uint64_t hash = 0;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    for (const Segment& segment : read_back(i).segments) {
      hash = mix(hash, segment.begin);
      for (const std::byte byte : segment.bytes) hash = mix(hash + static_cast<uint64_t>(byte));
    }
  }
  return hash;
}

}  // namespace fusecheck
