#include "harness/shrink/oddities.h"

#include <fmt/format.h>

#include "harness/common/names.h"

namespace fusecheck {
namespace {

// A tensor, as a sentence speaks of it.
struct Subject {
  const TensorCase& tensor;
  bool is_gradient;
  size_t index;
  std::vector<std::string> dimensions;  // names, for the last so many

  std::string name() const {
    return is_gradient ? fmt::format("upstream gradient {}", index) : tensor.name;
  }
  std::string key(const std::string& what) const {
    return (is_gradient ? "upstream gradient" : tensor.name) + " " + what;
  }
  std::string dimension(int64_t dim) const {
    const int64_t at = std::ssize(dimensions) + dim;
    if (at >= 0 && !dimensions[at].empty()) return dimensions[at];
    return std::to_string(std::ssize(tensor.shape) + dim);
  }
  template <class F>
  std::function<void(Case&)> edit(F change) const {
    return [change, gradient = is_gradient, at = index](Case& c) {
      change(tensor_at(c, gradient, at));
    };
  }
};

std::string describe_trait(const Case& whole, const Subject& subject, const Trait& trait) {
  const std::string dim = subject.dimension(trait.dim);
  switch (trait.kind) {
    case TraitKind::unit_stride:
      return fmt::format("has stride {} in dimension {}, whose size is 1", trait.amount, dim);
    case TraitKind::offset: return fmt::format("starts at element {} of its storage", trait.amount);
    case TraitKind::pitch:
      return fmt::format("has a gap of {} after each step of dimension {}", trait.amount, dim);
    case TraitKind::stepped:
      return fmt::format("is sliced with step {} in dimension {}", trait.amount, dim);
    case TraitKind::sliced:
      return fmt::format("is a slice of a tensor that is longer in dimension {}", dim);
    case TraitKind::permuted:
      return fmt::format("has dimensions {} and {} swapped in memory", dim,
                         subject.dimension(trait.amount));
    case TraitKind::expanded: return fmt::format("has stride 0 in dimension {}", dim);
    case TraitKind::broadcast: return "has stride 0 in every dimension";
    case TraitKind::repeated:
      return fmt::format("repeats each value {} times in dimension {}", trait.amount, dim);
    case TraitKind::packed:
      return fmt::format("is packed with {} along dimension {}", whole.arguments[trait.amount].name,
                         dim);
    case TraitKind::aliased: return "is the same tensor as " + whole.arguments[trait.amount].name;
    case TraitKind::far: return fmt::format("reaches past element 2^31 in dimension {}", dim);
    case TraitKind::custom: break;
  }
  return "has the strides that its file gives";
}

// Repeating a value along a whole dimension draws the same numbers as a zero stride.
void add_copy(const Subject& subject, const Trait& trait, Oddity& oddity) {
  const bool everywhere = trait.kind == TraitKind::broadcast;
  if (!everywhere && trait.kind != TraitKind::expanded) return;
  oddity.copied_text = subject.name() + " has equal values " +
                       (everywhere ? "everywhere" : "in dimension " + subject.dimension(trait.dim));
  oddity.copy = subject.edit([=](TensorCase& t) {
    std::erase(t.traits, trait);
    for (int64_t dim = -std::ssize(t.shape); dim < 0; ++dim) {
      const int64_t size = t.shape.end()[dim];
      if (size > 1 && (everywhere || dim == trait.dim))
        t.traits.insert(t.traits.begin(), {TraitKind::repeated, dim, size});
    }
  });
}

void add_tensor(const Case& whole, const Subject& subject, std::vector<Oddity>& oddities) {
  const auto add = [&](Aspect aspect, const std::string& key, const std::string& text,
                       auto change) {
    oddities.push_back(
        {aspect, subject.key(key), subject.name() + " " + text, subject.edit(change)});
  };
  for (const Trait& trait : subject.tensor.traits) {
    add(Aspect::layout,
        name_of(trait.kind == TraitKind::broadcast ? TraitKind::expanded : trait.kind),
        describe_trait(whole, subject, trait),
        [trait](TensorCase& t) { std::erase(t.traits, trait); });
    add_copy(subject, trait, oddities.back());
  }
  const Values& values = subject.tensor.values;
  if (values.scale != 0) {
    add(Aspect::values, values.scale > 0 ? "large" : "small",
        fmt::format("has values scaled by {:.3g}", std::ldexp(1.0, static_cast<int>(values.scale))),
        [](TensorCase& t) { t.values.scale = 0; });
  }
  if (values.shift != 0) {
    add(Aspect::values, "shifted",
        fmt::format("has a mean of {} standard deviations", values.shift),
        [](TensorCase& t) { t.values.shift = 0; });
  }
  if (values.family != Family::normal) {
    add(Aspect::values, name_of(values.family), "has the values '" + name_of(values.family) + "'",
        [](TensorCase& t) {
          t.values.family = Family::normal;
          t.values.dominant_at.reset();
        });
  }
}

void add_argument(const Space& space, const Case& whole, const Subject& subject,
                  std::vector<Oddity>& oddities) {
  const TensorParameter& parameter = space.signature.tensors[subject.index];
  const TensorCase& tensor = subject.tensor;
  const auto add = [&](Aspect aspect, const std::string& text, auto change) {
    oddities.push_back({aspect, subject.key(text), subject.key(text), subject.edit(change)});
  };
  if (parameter.optional) add(Aspect::option, "is given", [](TensorCase& t) { t.present = false; });
  const Dtype first = dtypes_of(parameter, whole.dtype)[0];
  if (tensor.dtype != first && !whole.misuse) {
    add(Aspect::dtype, "is " + name_of(tensor.dtype), [first](TensorCase& t) { t.dtype = first; });
  }
  if (!tensor.requires_grad && space.takes_gradient(parameter, tensor.dtype)) {
    add(Aspect::backward, "needs no gradient", [](TensorCase& t) { t.requires_grad = true; });
  }
}

void add_circumstances(const Case& subject, std::vector<Oddity>& oddities) {
  const auto add = [&](auto member, const std::string& key, const std::string& text) {
    if (subject.circumstances.*member == Circumstances{}.*member) return;
    oddities.push_back({Aspect::circumstance, key, text,
                        [member](Case& c) { c.circumstances.*member = Circumstances{}.*member; }});
  };
  const Circumstances& now = subject.circumstances;
  add(&Circumstances::placement, "placement", "unmapped memory right beside each allocation");
  add(&Circumstances::calls, "calls",
      std::array{"", "a second call", "another call in between", "a smaller call before it",
                 "a graph's replay after a larger call"}[static_cast<size_t>(now.calls)]);
  add(&Circumstances::autocast, "autocast",
      now.autocast == Autocast::all ? "autocast, with float32 arguments"
                                    : "autocast, with float32 arguments after the first");
  add(&Circumstances::tiled, "tiled",
      "more than 2^31 elements, along " + size_name(subject, now.tiled.value_or(0)));
  add(&Circumstances::backward_twice, "backward twice", "a second backward on the same graph");
  add(&Circumstances::schedule, "schedule",
      now.calls == Calls::interleaved || now.calls == Calls::after_smaller
          ? "a certain schedule, which also sizes the other call"
          : "a certain order of warps and blocks");
  add(&Circumstances::multiprocessors, "multiprocessors",
      fmt::format("a GPU with {} multiprocessors", now.multiprocessors));
  add(&Circumstances::autotune, "autotune", "another autotune configuration than the first");
  add(&Circumstances::tunes, "tunes",
      "a first call, in which the autotuner runs the kernel several times");
}

void add_options(const Space& space, const Case& subject, std::vector<Oddity>& oddities) {
  if (const Dtype first = space.info.dtypes[0]; subject.dtype != first) {
    oddities.push_back(
        {Aspect::option, "dtype", "the dtype is " + name_of(subject.dtype), [first](Case& c) {
           for (TensorCase& t : c.arguments) t.dtype = t.dtype == c.dtype ? first : t.dtype;
           c.dtype = first;
         }});
  }
  for (size_t i = 0; i < subject.scalars.size(); ++i) {
    const std::vector<Scalar>& choices = space.signature.scalars[i].choices;
    if (choices.empty() || subject.scalars[i].value == choices[0]) continue;
    const std::string text = subject.scalars[i].name + " = " + describe(subject.scalars[i].value);
    oddities.push_back({Aspect::option, text, text,
                        [i, first = choices[0]](Case& c) { c.scalars[i].value = first; }});
  }
  for (size_t i = 0; i < subject.gradients.size(); ++i) {
    if (subject.gradients[i].present || subject.gradients[i].idle) continue;
    oddities.push_back({Aspect::backward, "unused output",
                        fmt::format("the loss does not use output {}", i),
                        [i](Case& c) { c.gradients[i] = plain_gradient(i); }});
  }
  if (subject.misuse) {
    const std::string& name = subject.arguments[subject.misuse->argument].name;
    const std::string text = name + (subject.misuse->dim ? " is one too long" : " is float64");
    oddities.push_back({Aspect::misuse, text, text, [](Case& c) { c.misuse.reset(); }});
  }
}

}  // namespace

std::vector<Oddity> find_oddities(const Space& space, const Case& subject,
                                  const OutputDimensions& outputs) {
  std::vector<Oddity> oddities;
  add_circumstances(subject, oddities);
  for_each_tensor(subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
    Subject named{tensor, is_gradient, index};
    if (!is_gradient) {
      for (const Expression& size : space.signature.tensors[index].dimensions) {
        named.dimensions.push_back(size.form == Expression::Form::number ? "" : size.text);
      }
      add_argument(space, subject, named, oddities);
    } else if (index < outputs.size()) {
      named.dimensions = outputs[index];
    }
    add_tensor(subject, named, oddities);
  });
  add_options(space, subject, oddities);
  return oddities;
}

Case without(const Space& space, Case subject, const Oddity& oddity) {
  oddity.remove(subject);
  resolve(space, subject);
  return subject;
}

}  // namespace fusecheck
