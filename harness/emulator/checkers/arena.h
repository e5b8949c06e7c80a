// Memory that is handed out piece by piece, and taken back all at once. It asks for huge pages,
// since page faults would otherwise take half the time of a launch over large tensors.
#pragma once

#include <sys/mman.h>

#include <memory_resource>
#include <new>

namespace fusecheck::emulator {

class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { pages_.deallocate(kept_, kKeptBytes); }

  // They are not initialized.
  template <class T>
  T* take(size_t count) {
    bytes_ += count * sizeof(T);
    return static_cast<T*>(pieces_.allocate(count * sizeof(T), alignof(T)));
  }

  size_t bytes() const { return bytes_; }

  void clear() {
    pieces_.release();
    bytes_ = 0;
  }

 private:
  static constexpr size_t kKeptBytes = size_t{16} << 20U;  // from one use to the next

  class HugePages : public std::pmr::memory_resource {
    void* do_allocate(size_t bytes, size_t /*alignment*/) override {
      void* start =
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (start == MAP_FAILED) throw std::bad_alloc();
      madvise(start, bytes, MADV_HUGEPAGE);
      return start;
    }
    void do_deallocate(void* start, size_t bytes, size_t /*alignment*/) override {
      munmap(start, bytes);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
  };

  HugePages pages_;
  void* kept_ = pages_.allocate(kKeptBytes);
  std::pmr::monotonic_buffer_resource pieces_{kept_, kKeptBytes, &pages_};
  size_t bytes_ = 0;
};

}  // namespace fusecheck::emulator
