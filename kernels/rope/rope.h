// Rotary position embedding of Q and K, as an autograd function. The sequence arrives in `shards`
// equal parts, as under sequence parallelism, and each is rotated by a launch of its own.
#pragma once

#include "kernels/common/binding.h"
#include "kernels/rope/launch.h"

namespace kernels {

class Rope {
 public:
  struct Buffers {
    Tensor source;
    Tensor destination;
  };

  virtual ~Rope() = default;

  Tensors apply(const Tensor& q, const Tensor& k, const Tensor& cos, const Tensor& sin,
                const std::optional<Tensor>& positions, bool interleaved, int64_t shards) const;

  virtual Buffers forward_buffers(const Tensor& input) const { return {input, dense_like(input)}; }
  virtual Buffers backward_buffers(const Tensor& upstream) const {
    return forward_buffers(upstream);
  }

  // The rows of an angle table that belong to one shard.
  virtual Tensor shard_table(const Tensor& table, int64_t shard, int64_t length) const {
    return table.narrow(0, shard * length, length);
  }

  virtual void rotate(const RopeLaunch& arguments) const {
    launch_rope<KeepTail>(arguments, fusecheck::current_stream());
  }
};

}  // namespace kernels
