#include "reports/script.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/cases/tiling.h"
#include "harness/common/json.h"
#include "reports/terminal.h"

namespace fusecheck {
namespace {

constexpr const char* kPlaceholders =
    R"py(kernel = ...  # the target is written in C++: put its Python binding here
reference = ...  # and a plain PyTorch reference here
)py";

constexpr const char* kHelpers = R"py(
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
inf, nan = float("inf"), float("nan")


def on_host(values, dtype, shape, *layout, **more):
    count = torch.Size(shape).numel()  # a long tensor repeats its first values
    return torch.tensor(values, dtype=torch.float64)[torch.arange(count) % len(values or [0])].view(shape).to(dtype)


def on_device(values, dtype, shape, strides, offset, size, beside=None):
    index = torch.tensor(256 + offset)  # the rest of the storage, and 256 more on each side, is poison
    for length, stride in zip(shape, strides):
        index = index[..., None] + stride * torch.arange(length)
    if beside is None:
        beside = torch.full([(size + 512) * dtype.itemsize], 255, dtype=torch.uint8, device=DEVICE).view(dtype)
    storage = torch.empty(0, dtype=dtype, device=DEVICE).set_(beside.untyped_storage())
    storage[index.to(DEVICE)] = on_host(values, dtype, shape).to(DEVICE)
    return storage.new_empty(0).set_(storage.untyped_storage(), 256 + offset, shape, strides)


def as_list(result):
    if isinstance(result, (tuple, list, dict)):
        parts = [result[key] for key in sorted(result)] if isinstance(result, dict) else result
        return [tensor for part in parts for tensor in as_list(part)]
    return [result if result is None else torch.as_tensor(result)]

)py";

constexpr const char* kBytes = R"py(
def storage_bytes(tensor):
    whole = tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    return {}

)py";

constexpr const char* kComparison =
    R"py(assert list(got) == list(expected), f"the results are {list(got)}, and should be {list(expected)}"
wrong = []
for (name, a), b, limit in zip(got.items(), expected.values(), LIMITS):
    if a is None or b is None or a.shape != b.shape or a.dtype != b.dtype:
        close = torch.tensor(a is b or (a is None and not b.any()) or (b is None and not a.any()))
    else:
        a, b = a.double(), b.double()
        close = ((a - b).abs().flatten() <= torch.tensor(limit)) | torch.isclose(a, b, 0, 0, True).flatten()
    if not close.all():
        wrong.append(f"{name} is\n{a}\nand should be\n{b}")
assert not wrong, "\n".join(wrong)
)py";

constexpr const char* kAutotune = R"py(
import gc, triton  # makes each autotuner take the configuration that the case was run with
for tuner in gc.get_objects():
    if type(tuner) is triton.runtime.Autotuner:
        tuner.configs = [tuner.configs[{} % len(tuner.configs)]]{}
)py";

constexpr const char* kAutocast = R"py(
def kernel(*values, plain=kernel, **keywords):  # under autocast, with these arguments in float32
    wide = lambda key, value: value.float() if key in [{1}] else value
    with torch.autocast("cuda", torch.{0}):
        outputs = as_list(plain(*(wide(*pair) for pair in enumerate(values)), **{{k: wide(k, v) for k, v in keywords.items()}}))
    return [o if o is None or o.dtype == model.dtype else o.to(model.dtype) for o, model in zip(outputs, as_list(reference(*values, **keywords)))]

)py";

constexpr const char* kTiling = R"py(
def kernel(*values, plain=kernel, **keywords):  # repeats these arguments along these axes, and returns the last repeat
    axes, tiles = {{{0}}}, {1}
    indices, written = {{{2}}}, [{3}]  # to move into the last repeat, by range and sentinel; to copy back from it
    given = dict(enumerate(values)) | keywords
    long = {{key: value.repeat([tiles if axis == axes[key] else 1 for axis in range(value.dim())]) if key in axes else value for key, value in given.items()}}
    long |= {{key: torch.where(given[key] == sentinel, given[key], given[key] + (tiles - 1) * high) for key, (high, sentinel) in indices.items()}}
    outputs = plain(*(long[key] for key in range(len(values))), **{{key: long[key] for key in keywords}})
    for key in written:
        given[key].copy_(long[key][tuple(slice(-n, None) for n in given[key].shape)])
    if outputs is None:
        return None
    outputs, values = as_list(outputs), [value.clone() if key in written else value for key, value in enumerate(values)]
    return [o if o is None else o[tuple(slice(-n, None) for n in model.shape)] for o, model in zip(outputs, as_list(reference(*values, **keywords)))]

)py";

// Python's keywords, and the names that `run` uses.
// clang-format off
constexpr std::array kTaken = std::to_array<std::string_view>({
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in",
    "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while", "with", "yield",
    "torch", "inf", "nan", "function", "tensor", "seen", "outputs", "results", "upstream", "watched",
    "before", "watch", "was", "on_device", "sent", "leaves", "grads", "as_list", "storage_bytes", "zip", "enumerate", "list", "name"});
// clang-format on

std::string variable(const std::string& name) { return contains(kTaken, name) ? name + "_" : name; }

// A JSON string is a Python string.
std::string quoted(const std::string& text) {
  const std::string json = write_json(Json(text), false);
  return json.substr(0, json.rfind('"') + 1);
}

std::string literal(const Scalar& scalar) {
  if (const auto* text = std::get_if<std::string>(&scalar)) return quoted(*text);
  if (const bool* flag = std::get_if<bool>(&scalar)) return *flag ? "True" : "False";
  if (const double* number = std::get_if<double>(&scalar)) return fmt::format("{:#}", *number);
  return describe(scalar);
}

std::string number_list(const std::vector<double>& values, Dtype dtype) {
  std::vector<std::string> words;
  words.reserve(values.size());
  const bool narrow = is_floating(dtype) && dtype != Dtype::float64;
  for (const double value : values) {
    words.push_back(narrow ? fmt::format("{}", static_cast<float>(value))
                           : fmt::format("{}", value));
  }
  return "[" + join(words) + "]";
}

class Script {
 public:
  Script(const CaseFile& file, const Signature& signature, const Sample& sample)
      : file_(file), signature_(signature), sample_(sample), subject_(sample.subject) {}

  std::string render() && {
    add("# {}", printable(file_.target + (file_.summary.empty() ? "" : ": " + file_.summary)));
    add("# Run this on a GPU. It ends with an error for as long as the fault is there.");
    if (is(Kind::bounds) || is(Kind::race) || is(Kind::sync)) {
      add("# A GPU can hide this kind of fault. If so, run it under compute-sanitizer, with");
      add("# PYTORCH_NO_CUDA_MEMORY_CACHING=1 in the environment.");
    }
    text_ +=
        "import torch\n\n" + (sample_.definitions.empty() ? kPlaceholders : sample_.definitions);
    if (sample_.autotuned) {
      text_ += fmt::format(fmt::runtime(kAutotune), subject_.circumstances.autotune,
                           subject_.circumstances.tunes ? " * 2  # and tune first" : "");
    }
    if (is(Kind::uninitialized))
      add("torch.use_deterministic_algorithms(True, warn_only=True)  # fills torch.empty with NaN");
    text_ += kHelpers;
    circumstances();
    const char* margins =
        "torch.cat([whole[: 256 * tensor.itemsize], whole[-256 * tensor.itemsize :]])";
    if (watches())
      text_ += fmt::format(fmt::runtime(kBytes), is(Kind::bounds) ? margins : "whole.clone()");
    add("\ndef run(function, tensor, *seen):");
    arguments();
    forward();
    backward();
    if (watches()) {
      add("    for (name, watch), was in zip(watched.items(), before):");
      add("        assert storage_bytes(watch).equal(was), f\"{{name}} was overwritten\"");
    }
    add("    return results\n\n");
    verdict();
    return std::move(text_);
  }

 private:
  template <class... T>
  void add(fmt::format_string<T...> format, T&&... values) {
    text_ += fmt::format(format, std::forward<T>(values)...) + "\n";
  }

  bool is(Kind kind) const { return file_.kind == kind; }
  bool watches() const { return !file_.kind || is(Kind::mutation) || is(Kind::bounds); }

  // A script for one mutation must not fail for another.
  void watch(const std::string& name, const std::string& value) {
    if (is(Kind::mutation) && (file_.summary + " ").find(" " + name + " ") == std::string::npos)
      return;
    watched_.push_back(quoted(is(Kind::bounds) ? "memory beside " + name : name) + ": " + value);
  }

  std::string tensor(const TensorCase& tensor, const std::vector<double>& values) const {
    const Layout& layout = tensor.layout;
    return fmt::format(
        "tensor({}, torch.{}, [{}], [{}], {}, {}{})", number_list(values, tensor.dtype),
        name_of(tensor.dtype), fmt::join(tensor.shape, ", "), fmt::join(layout.strides, ", "),
        layout.offset, layout.storage,
        layout.shares ? ", beside=" + variable(subject_.arguments[*layout.shares].name) : "");
  }

  void arguments() {
    add("    # values, dtype, shape, strides, storage offset, storage size");
    for (size_t i = 0; i < subject_.arguments.size(); ++i) {
      const TensorCase& argument = subject_.arguments[i];
      const std::string name = variable(argument.name);
      const Role role = signature_.tensors[i].role;
      if (!argument.present || has_trait(argument, TraitKind::aliased)) {
        add("    {} = {}", name,
            argument.present ? variable(subject_.arguments[*argument.layout.shares].name) : "None");
        continue;
      }
      const bool copied = argument.requires_grad && role == Role::consumed;
      add("    {} = {}{}", name, tensor(argument, sample_.arguments[i]),
          argument.requires_grad && !copied ? ".requires_grad_()" : "");
      if (copied) add("    {0}.copy_({0}_leaf := {0}.clone().requires_grad_())", name);
      if (argument.requires_grad) {
        leaves_.push_back(quoted("gradient of " + argument.name) + ": " + name +
                          (copied ? "_leaf" : ""));
      }
      if (role == Role::input) watch(argument.name, name);
    }
    std::vector<std::string> upstream;
    for (size_t i = 0; i < subject_.gradients.size(); ++i) {
      const TensorCase& gradient = subject_.gradients[i];
      upstream.push_back(gradient.exists() ? tensor(gradient, sample_.gradients[i]) : "None");
      if (gradient.exists() && !sample_.consumes_grads) {
        watch(fmt::format("upstream gradient {}", i), fmt::format("upstream[{}]", i));
      }
    }
    if (!upstream.empty()) add("    upstream = [{}]", join(upstream));
    if (!watches()) return;
    add("    watched = {{{}}} if tensor is on_device else {{}}", join(watched_));
    add("    before = [storage_bytes(watch) for watch in watched.values()]");
  }

  void circumstances() {
    const Circumstances& run = subject_.circumstances;
    if (run.calls > Calls::twice)
      add("# The fault may need other calls, which only `fusecheck replay` makes.");
    std::vector<std::string> widened;
    std::vector<std::string> axes;
    std::vector<std::string> indices;
    std::vector<std::string> written;
    for (size_t i = 0; i < signature_.call_order.size(); ++i) {
      const Position& at = signature_.call_order[i];
      if (!at.is_tensor || !subject_.arguments[at.index].present) continue;
      const std::string key =
          at.by_keyword ? quoted(subject_.arguments[at.index].name) : std::to_string(i);
      if (is_widened(signature_, subject_, at.index)) widened.push_back(key);
      if (!run.tiled) continue;
      const TensorParameter& parameter = signature_.tensors[at.index];
      const Domain& domain = subject_.arguments[at.index].domain;
      if (const auto axis = axis_of_size(parameter, subject_, *run.tiled)) {
        axes.push_back(fmt::format("{}: {}", key, *axis));
        if (parameter.role == Role::inout || parameter.role == Role::out) written.push_back(key);
      } else if (indexes_size(parameter, subject_, *run.tiled)) {
        indices.push_back(
            fmt::format("{}: ({}, {})", key, domain.high, domain.sentinel.value_or(-1)));
      }
    }
    if (run.autocast != Autocast::off)
      text_ += fmt::format(fmt::runtime(kAutocast), name_of(subject_.dtype), join(widened));
    if (run.tiled)
      text_ += fmt::format(
          fmt::runtime(kTiling), join(axes),
          sample_.tiles > 0 ? sample_.tiles : tile_count(tile_elements(signature_, subject_)),
          join(indices), join(written));
  }

  void forward() {
    std::vector<std::string> values;
    std::vector<std::string> keywords;
    for (const Position& at : signature_.call_order) {
      const std::string& name =
          at.is_tensor ? subject_.arguments[at.index].name : subject_.scalars[at.index].name;
      const std::string value =
          at.is_tensor ? variable(name) : literal(subject_.scalars[at.index].value);
      (at.by_keyword ? keywords : values)
          .push_back(at.by_keyword ? quoted(name) + ": " + value : value);
    }
    values.emplace_back("*seen");
    if (!keywords.empty()) values.push_back("**{" + join(keywords) + "}");
    add("    outputs = function({})", join(values));
    add("    outputs = [] if outputs is None else as_list(outputs)");
    add("    results = {{f\"output {{i}}\": o if o is None else o.detach().cpu().clone() for i, o "
        "in enumerate(outputs)}}");
    for (size_t i = 0; i < subject_.arguments.size(); ++i) {
      const TensorParameter& parameter = signature_.tensors[i];
      if (parameter.role != Role::inout && parameter.role != Role::out) continue;
      add("    results[{}] = {}", quoted(parameter.name),
          subject_.arguments[i].present ? variable(parameter.name) + ".cpu()" : "None");
    }
  }

  void backward() {
    if (subject_.circumstances.dry) {
      add("    for output in (o for o in outputs if o is not None and o.requires_grad):");
      add("        output.backward(torch.zeros_like(output), retain_graph=True)");
    }
    if (leaves_.empty() || std::ranges::none_of(subject_.gradients, &TensorCase::exists)) return;
    add("    leaves = {{{}}}", join(leaves_));
    add("    sent = [(o, g) for o, g in zip(outputs, upstream) if g is not None and "
        "o.requires_grad]");
    add("    assert sent, \"no output has a gradient\"");
    for (int pass = subject_.circumstances.backward_twice ? 2 : 1; pass > 0; --pass) {
      add("    grads = torch.autograd.grad([o for o, _ in sent], list(leaves.values()), [g for _, "
          "g in sent], retain_graph=True, allow_unused=True)");
    }
    add("    results.update({{name: g if g is None else g.cpu() for name, g in zip(leaves, "
        "grads)}})");
  }

  void steady_comparison(const Deviation& deviation) {
    using Measure = Deviation::Measure;
    if (deviation.measure == Measure::edge) return;  // the limits cover it
    add("a, b = (list(results.values())[{}].double() for results in (got, expected))",
        deviation.array);
    if (deviation.measure == Measure::band)
      add("a, b = (values[(b >= {}) & (b <= {})] for values in (a, b))", deviation.low,
          deviation.high);
    add("steady = {}", deviation.measure == Measure::norm
                           ? "(a - b).norm() / b.norm()"
                           : "((a - b) * b).nansum() / b.square().nansum()");
    // The reference's own rounding, in the case's dtype, is part of this error.
    add("assert not steady.abs() > {:.3g}, f\"the values are steadily off by {{steady:.3%}}\"",
        0.75 * deviation.limit);
  }

  void verdict() {
    if (subject_.circumstances.calls != Calls::once)
      add("run(kernel, on_device)  # an earlier call");
    if (subject_.misuse) {
      add("try:\n    run(kernel, on_device)\nexcept Exception as error:\n    print(\"refused:\", "
          "error)");
      add("else:\n    raise SystemExit(\"the kernel took a wrong argument in silence\")");
      return;
    }
    add("got = run(kernel, on_device)");
    if (!sample_.limits.empty() && !is(Kind::mutation)) {
      add("expected = run(reference, on_host{})",
          sample_.reference_sees_outputs
              ? ", *(got[name] for name in got if name.startswith(\"output \"))"
              : "");
      std::vector<std::string> limits;
      limits.reserve(sample_.limits.size());
      for (const std::vector<double>& limit : sample_.limits)
        limits.push_back(fmt::format("[{:.2g}]", fmt::join(limit, ", ")));
      add("LIMITS = [{}]  # what rounding can explain, by element", join(limits));
      text_ += kComparison;
      if (sample_.steady) steady_comparison(*sample_.steady);
    }
    add("print(\"no fault seen\")");
  }

  const CaseFile& file_;
  const Signature& signature_;
  const Sample& sample_;
  const Case& subject_;
  std::vector<std::string> leaves_;   // entries of a dict
  std::vector<std::string> watched_;  // the same
  std::string text_;
};

}  // namespace

std::string render_script(const CaseFile& file, const Signature& signature, const Sample& sample) {
  return Script(file, signature, sample).render();
}

}  // namespace fusecheck
