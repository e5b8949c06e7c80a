// Memory that is handed out piece by piece, and taken back all at once.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>
#include <vector>

namespace fusecheck::emulator {

// Page faults can take a third of a launch's time, so a block gets all its pages at once. Huge
// pages are worse: a virtual machine that returns free ones to its host takes six times as long for
// them.
class Arena {
 public:
  // They are not initialized, and must fit one block.
  template <class T>
  T* take(size_t count) {
    const size_t bytes = (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    if (used_ % kBlockBytes + bytes > kBlockBytes) used_ += kBlockBytes - used_ % kBlockBytes;
    if (used_ / kBlockBytes == blocks_.size()) add_block();
    void* piece = blocks_[used_ / kBlockBytes].get() + used_ % kBlockBytes;
    used_ += bytes;
    return static_cast<T*>(piece);
  }

  size_t bytes() const { return used_; }

  void clear() {
    blocks_.resize(std::min(blocks_.size(), kKeptBlocks));
    used_ = 0;
  }

 private:
  static constexpr size_t kAlignment = 8;
  static constexpr size_t kBlockBytes = size_t{256} << 10U;
  static constexpr size_t kKeptBlocks = 64;  // from one use to the next

  struct Unmap {
    void operator()(std::byte* block) const { munmap(block, kBlockBytes); }
  };

  void add_block() {
    void* start = mmap(nullptr, kBlockBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    blocks_.emplace_back(static_cast<std::byte*>(start));
  }

  std::vector<std::unique_ptr<std::byte, Unmap>> blocks_;
  size_t used_ = 0;
};

}  // namespace fusecheck::emulator
