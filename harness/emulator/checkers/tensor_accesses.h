// Checks the use of tensor memory: that it is allocated, written, waited for and freed. As with
// other memory, a race or a read of what nobody wrote is only a suspicion.
#pragma once

#include <unordered_map>

#include "harness/emulator/fault.h"
#include "harness/emulator/warp.h"

namespace fusecheck::emulator {

// Each warp has a unit for each. Products, copies and shifts share one, which keeps their order.
enum class TensorWork : uint8_t { loads, stores, products };

struct TensorIssue {
  Warp& warp;
  TensorWork work;
  uint32_t lane = 0;
};

class TensorAccesses {
 public:
  void begin_launch() {
    if (!blocks_.empty()) blocks_.clear();
  }

  // events.h says what these are told.
  const uint32_t* read(const TensorIssue& issue, Block& owner, TensorArea area);
  void write(const TensorIssue& issue, Block& owner, TensorArea area, bool changed);
  void allocate(Block& owner, Columns columns);
  void free(const TensorIssue& issue, Columns columns);
  // The last warp of a block has exited.
  void exit(const Warp& warp);

  uint32_t unit(const Warp& warp, TensorWork work);
  void wait(Warp& warp, TensorWork work);
  void note_load(const Warp& warp, uint32_t load);
  void use_load(Warp& warp, uint32_t load);
  void fence(Warp& warp);
  void commit(const Warp& warp, Block& owner, MBarrier& barrier);

 private:
  struct OfWarp {
    std::array<uint32_t, 3> units{};  // by TensorWork, or zero
    // Whoever knows of this one issues products that come after the warp's own.
    uint32_t issuing = 0;
    std::vector<std::pair<uint32_t, uint32_t>> open_loads;  // each with its time
  };

  struct Freed {
    Columns columns;
    Visit visit;
  };

  struct OfBlock {
    std::vector<Cell> cells;  // for each column of each strip
    std::vector<OfWarp> warps;
    std::vector<Freed> freed;
  };

  struct Unit {
    TensorWork work;
    uint32_t thread;  // its warp's first
    uint32_t issuing;
  };

  OfBlock& of(const Block& block);
  OfWarp& of(const Warp& warp) { return of(*warp.block).warps[warp.index]; }
  Cell* cells_of(const Block& owner, TensorArea area);
  void complete_load(Warp& warp, uint32_t time);
  Visit begin_visit(const TensorIssue& issue, Block& owner, TensorArea area);
  void check_allocated(const TensorIssue& issue, const Block& owner, Columns columns);
  bool precedes(const Visit& earlier, const TensorIssue& issue, const Visit& visit) const;
  std::string describe(const Launch& launch, const Visit& visit, bool writes) const;
  void suspect(const Warp& warp, const Visit& subject, bool writes, const Visit& other,
               Columns columns);
  void check_overwritten(const TensorIssue& issue, const Visit& visit, const Cell* cells,
                         Columns columns);
  void check_unwritten(const TensorIssue& issue, const Block& owner, TensorArea area,
                       const uint32_t*& words);
  uint32_t* stand_in(const uint32_t* words, Columns columns);

  std::unordered_map<const Block*, OfBlock> blocks_;
  std::unordered_map<uint32_t, Unit> units_;  // by their first thread
  AlignedVector<uint32_t> stand_in_;
};

// If one of the block's warps waits for ever to allocate or to free.
std::optional<Fault> stuck_for_tensor_memory(const Block& block);

}  // namespace fusecheck::emulator
