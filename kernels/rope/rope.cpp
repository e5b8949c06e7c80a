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

struct RopeFunction : torch::autograd::Function<RopeFunction> {
  static Tensors forward(AutogradContext* context, const Rope* operation, const Tensor& q,
                         const Tensor& k, const Angles& angles) {
    save_operation(context, operation);
    context->save_for_backward({angles.cos, angles.sin, angles.positions});
    context->saved_data["interleaved"] = angles.interleaved;
    context->saved_data["shards"] = angles.shards;
    return rotate_shards(*operation, operation->forward_buffers(q), operation->forward_buffers(k),
                         angles, false);
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const auto& operation = saved_operation<Rope>(context);
    const Tensors saved = context->get_saved_variables();
    const Angles angles{saved[0], saved[1], saved[2], context->saved_data["interleaved"].toBool(),
                        context->saved_data["shards"].toInt()};
    const Tensors gradients = rotate_shards(operation, operation.backward_buffers(upstream[0]),
                                            operation.backward_buffers(upstream[1]), angles, true);
    return {Tensor(), gradients[0], gradients[1], Tensor()};
  }
};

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
  return RopeFunction::apply(this, q, k,
                             Angles{cos, sin, positions.value_or(Tensor()), interleaved, shards});
}

}  // namespace kernels
