#include "harness/cases/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace fusecheck {
namespace {

// Each index costs mapped pages. With an amount, there are enough for loops to turn out there.
constexpr int64_t kMaxFarSize = 8;
constexpr int64_t kMaxFartherSize = 136;
constexpr int64_t kMaxFarAmount = 6;

bool is_link(const Trait& trait) {
  return trait.kind == TraitKind::packed || trait.kind == TraitKind::aliased;
}

// What a tensor's traits ask of one dimension.
struct Spacing {
  int64_t step = 1;
  int64_t extra = 0;
  int64_t pitch = 0;
  bool expanded = false;
  int64_t far = 0;  // the element to reach, if any
};

Layout strided(const Shape& shape, const std::vector<Trait>& traits) {
  Layout layout{.strides = Shape(shape.size())};
  std::vector<Spacing> axes(shape.size());
  std::vector<size_t> order(shape.size());  // outermost in memory first
  std::iota(order.begin(), order.end(), 0);
  for (const Trait& trait : traits) {
    if (trait.kind == TraitKind::offset) layout.offset += trait.amount;
    const std::optional<size_t> axis = axis_of(trait.dim, shape);
    if (!axis) continue;
    switch (trait.kind) {
      case TraitKind::pitch: axes[*axis].pitch = trait.amount; break;
      case TraitKind::stepped: axes[*axis].step = trait.amount; break;
      case TraitKind::sliced: axes[*axis].extra = trait.amount; break;
      case TraitKind::expanded: axes[*axis].expanded = true; break;
      case TraitKind::far: axes[*axis].far = kPastInt32 * (1 + trait.amount); break;
      case TraitKind::permuted: std::swap(order[*axis], order[shape.size() + trait.amount]); break;
      case TraitKind::broadcast:
        for (Spacing& each : axes) each.expanded = true;
        break;
      default: break;
    }
  }
  // Debian 12's clang, which builds the parser fuzzer, cannot compile the form in std::ranges.
  std::stable_partition(order.begin(), order.end(),
                        [&](size_t axis) { return axes[axis].far > 0; });

  const int64_t start = layout.offset;
  int64_t extent = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const Spacing& axis = axes[order[i]];
    const int64_t size = std::max<int64_t>(shape[order[i]], 1);
    if (axis.expanded) continue;
    int64_t stride = (extent + axis.pitch) * axis.step;
    if (axis.far > 0) stride = std::max(stride, (axis.far / (size - 1) / 64 + 1) * 64);
    layout.strides[order[i]] = stride;
    layout.offset += axis.far > 0 ? 0 : axis.extra / 2 * stride;
    extent = axis.far > 0 ? stride * (size - 1) + extent : stride * (size + axis.extra);
  }
  layout.storage = element_count(shape) == 0 ? 0 : start + extent;
  for (const Trait& trait : traits) {
    if (trait.kind == TraitKind::unit_stride)
      layout.strides[shape.size() + trait.dim] = trait.amount;
  }
  return layout;
}

// Keeps the traits that apply, and of each kind one for a dimension.
void drop_inert_traits(TensorCase& tensor) {
  std::vector<Trait> kept;
  for (const Trait& trait : tensor.traits) {
    const bool doubled = std::ranges::any_of(kept, [&](const Trait& other) {
      return other.kind == trait.kind && (other.dim == trait.dim || trait.kind == TraitKind::far);
    });
    if (!doubled && applies(trait, tensor.shape)) kept.push_back(trait);
  }
  for (size_t i = kept.size(); i-- > 0;) {
    std::vector<Trait> without = kept;
    without.erase(without.begin() + static_cast<int64_t>(i));
    if (kept[i].kind != TraitKind::repeated &&
        strided(tensor.shape, without) == strided(tensor.shape, kept)) {
      kept = std::move(without);
      i = kept.size();  // that may have left another without effect
    }
  }
  tensor.traits = std::move(kept);
}

bool can_link(const std::vector<TensorCase>& tensors, size_t index, const Trait& link) {
  if (link.amount < 0 || link.amount >= static_cast<int64_t>(index)) return false;
  const TensorCase& tensor = tensors[index];
  const TensorCase& root = tensors[link.amount];
  if (!root.exists() || root.dtype != tensor.dtype || root.shape.size() != tensor.shape.size() ||
      element_count(root.shape) == 0 || element_count(tensor.shape) == 0 ||
      std::ranges::any_of(root.traits, is_link) || has_trait(root, TraitKind::custom)) {
    return false;
  }
  if (link.kind == TraitKind::aliased)
    return root.shape == tensor.shape && root.domain == tensor.domain;

  const std::optional<size_t> axis = axis_of(link.dim, tensor.shape);
  if (!axis) return false;
  Shape rest = tensor.shape;
  rest[*axis] = root.shape[*axis];
  const auto clashes = [&](const TensorCase& other) {
    return other.exists() && other.traits.size() == 1 &&
           other.traits[0].kind == TraitKind::packed && other.traits[0].amount == link.amount &&
           other.traits[0].dim != link.dim;
  };
  const auto plain = [](const Trait& trait) {
    return trait.kind > TraitKind::unit_stride && trait.kind <= TraitKind::permuted;
  };
  return rest == root.shape && std::ranges::all_of(root.traits, plain) &&
         std::none_of(tensors.begin(), tensors.begin() + static_cast<int64_t>(index), clashes);
}

// Lays the root and its followers out as slices of one buffer that has the root's traits.
void pack(std::vector<TensorCase>& tensors, size_t root) {
  std::vector<TensorCase*> members{&tensors[root]};
  Shape whole = tensors[root].shape;
  size_t axis = 0;
  for (TensorCase& tensor : tensors) {
    if (!has_trait(tensor, TraitKind::packed) || std::cmp_not_equal(tensor.traits[0].amount, root))
      continue;
    axis = whole.size() + tensor.traits[0].dim;
    whole[axis] += tensor.shape[axis];
    members.push_back(&tensor);
  }
  if (members.size() == 1) return;
  Layout layout = strided(whole, tensors[root].traits);
  for (TensorCase* member : members) {
    member->layout = layout;
    layout.offset += member->shape[axis] * layout.strides[axis];
    layout.shares = root;
  }
}

}  // namespace

bool applies(const Trait& trait, const Shape& shape) {
  if (element_count(shape) == 0) return false;
  if (trait.kind == TraitKind::offset) return trait.amount > 0;
  const std::optional<size_t> axis = axis_of(trait.dim, shape);
  if (!axis) return false;
  const int64_t size = shape[*axis];
  switch (trait.kind) {
    case TraitKind::unit_stride: return size == 1 && trait.amount >= 0;
    case TraitKind::pitch: return size > 1 && trait.amount > 0;
    case TraitKind::stepped: return size > 1 && trait.amount > 1;
    case TraitKind::sliced: return trait.amount > 0;
    case TraitKind::permuted: return trait.amount != trait.dim && axis_of(trait.amount, shape);
    case TraitKind::expanded: return size > 1;
    case TraitKind::broadcast: return true;
    case TraitKind::repeated: return trait.amount > 1 && size % trait.amount == 0;
    case TraitKind::far:
      return size > 1 && size <= (trait.amount > 0 ? kMaxFartherSize : kMaxFarSize) &&
             trait.amount >= 0 && trait.amount <= kMaxFarAmount;
    default: return false;
  }
}

bool has_bounded_steps(const TensorCase& tensor) {
  double product = 1;
  for (const Trait& trait : tensor.traits)
    product *= trait.kind == TraitKind::stepped ? static_cast<double>(trait.amount) : 1;
  return product <= 0x1p24;
}

void fit_traits(TensorCase& tensor) {
  const auto rank = static_cast<int64_t>(std::max<size_t>(tensor.shape.size(), 1));
  const auto wrapped = [&](int64_t dim) { return -1 - (-1 - dim) % rank; };
  for (Trait& trait : tensor.traits) {
    if (is_link(trait)) continue;
    if (trait.kind == TraitKind::permuted) trait.amount = wrapped(trait.amount);
    trait.dim = wrapped(trait.dim);
    for (int64_t tries = 0; tries < rank && !applies(trait, tensor.shape); ++tries) {
      trait.dim = wrapped(trait.dim - 1);
    }
  }
  tensor.fitted = true;
}

void lay_out(std::vector<TensorCase>& tensors) {
  for (size_t index = 0; index < tensors.size(); ++index) {
    TensorCase& tensor = tensors[index];
    if (!tensor.fitted) continue;
    if (!tensor.exists()) {
      tensor = {.name = tensor.name,
                .present = tensor.present,
                .dtype = tensor.dtype,
                .values = {.seed = tensor.values.seed},
                .idle = tensor.idle};
      continue;
    }
    const auto link = std::ranges::find_if(tensor.traits, [&](const Trait& trait) {
      return is_link(trait) && can_link(tensors, index, trait);
    });
    if (has_trait(tensor, TraitKind::custom) &&
        tensor.layout.strides.size() == tensor.shape.size()) {
      tensor.layout.storage =
          std::max(tensor.layout.storage, end_of_view(tensor.shape, tensor.layout));
      tensor.layout.shares.reset();
    } else if (link != tensor.traits.end()) {
      tensor.traits = {Trait(*link)};
    } else {
      drop_inert_traits(tensor);
      tensor.layout = strided(tensor.shape, tensor.traits);
    }
  }
  for (size_t root = 0; root < tensors.size(); ++root) pack(tensors, root);
  for (TensorCase& tensor : tensors) {
    if (!has_trait(tensor, TraitKind::aliased)) continue;
    const TensorCase& root = tensors[tensor.traits[0].amount];
    tensor.layout = root.layout;
    tensor.layout.shares = tensor.traits[0].amount;
    tensor.requires_grad = root.requires_grad;
  }
}

int64_t end_of_view(const Shape& shape, const Layout& layout) {
  if (element_count(shape) == 0) return 0;
  double end = static_cast<double>(layout.offset) + 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    end += static_cast<double>(shape[axis] - 1) * static_cast<double>(layout.strides[axis]);
  }
  return static_cast<int64_t>(std::min(end, 0x1p62));
}

bool is_last_contiguous(const TensorCase& tensor) {
  return tensor.layout.strides.empty() || tensor.layout.strides.back() == 1;
}

bool is_contiguous(const TensorCase& tensor) {
  int64_t expected = 1;
  for (size_t axis = tensor.shape.size(); axis-- > 0;) {
    if (tensor.shape[axis] != 1 && tensor.layout.strides[axis] != expected) {
      return element_count(tensor.shape) == 0;
    }
    expected *= tensor.shape[axis];
  }
  return true;
}

}  // namespace fusecheck
