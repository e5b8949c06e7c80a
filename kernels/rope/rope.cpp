#include "kernels/rope/rope.h"

#include "oracles/rope.h"

namespace kernels {
namespace {

struct Angles {
  Tensor cos;
  Tensor sin;
  Tensor positions;
  bool interleaved;
  int64_t shards;
};

Tensors rotate_shards(const Rope& operation, const Rope::Buffers& q, const Rope::Buffers& k,
                      const Angles& angles, bool inverse) {
  const int64_t length = q.source.size(2) / angles.shards;
  const bool indexed = angles.positions.defined();
  for (int64_t shard = 0; shard < angles.shards; ++shard) {
    const auto part = [&](const Tensor& tensor, int64_t dim) {
      return view_of(tensor.narrow(dim, shard * length, length));
    };
    const auto table = [&](const Tensor& whole) {
      return view_of(indexed ? whole : operation.shard_table(whole, shard, length));
    };
    operation.rotate({element_of(q.source), part(q.source, 2), part(k.source, 2),
                      part(q.destination, 2), part(k.destination, 2), table(angles.cos),
                      table(angles.sin), indexed ? part(angles.positions, 1) : View(),
                      angles.interleaved, inverse});
  }
  return {q.destination, k.destination};
}

FUSECHECK_TARGET("rope", function_of<Rope>(&Rope::apply), oracles::rope, oracles::kRopeSignature);

}  // namespace

Tensors Rope::apply(const Tensor& q, const Tensor& k, const Tensor& cos, const Tensor& sin,
                    const std::optional<Tensor>& positions, bool interleaved,
                    int64_t shards) const {
  TORCH_CHECK(q.is_cuda() && q.dim() == 4 && k.dim() == 4,
              "q and k must be CUDA tensors of 4 dimensions");
  TORCH_CHECK(shards > 0 && q.size(2) % shards == 0, "shards must divide the sequence");
  TORCH_CHECK(cos.dim() == 2 && cos.size(1) > 0 && 2 * cos.size(1) <= q.size(3),
              "cos must be a matrix at most half as wide as a head");
  TORCH_CHECK(positions || cos.size(0) >= q.size(2), "cos must have a row for each token");
  check_tensor("k", k, {q.size(0), k.size(1), q.size(2), q.size(3)}, q.scalar_type());
  check_tensor("cos", cos, cos.sizes(), at::kFloat);
  check_tensor("sin", sin, cos.sizes(), at::kFloat);
  if (positions) check_tensor("positions", *positions, {q.size(0), q.size(2)}, at::kLong);
  const Angles angles{cos, sin, positions.value_or(Tensor()), interleaved, shards};
  return differentiable({q, k}, [&] {
    return Pass{rotate_shards(*this, forward_buffers(q), forward_buffers(k), angles, false),
                [this, angles](const Tensors& upstream) {
                  return rotate_shards(*this, backward_buffers(upstream[0]),
                                       backward_buffers(upstream[1]), angles, true);
                }};
  });
}

}  // namespace kernels
