// Adapts a function or lambda with ordinary parameters to the arguments that a signature describes.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace fusecheck {
namespace detail {

using Tensors = std::vector<at::Tensor>;
// Plugins are compiled with these positions, so a new one goes at the end.
using Value = std::variant<std::monostate, bool, int64_t, double, std::string, at::Tensor,
                           c10::ScalarType, Tensors>;

[[noreturn]] void wrong_parameter_type(size_t position, const char* wanted);

template <class T>
struct Parameter {
  static T from(const Value& value, size_t position) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (const bool* flag = std::get_if<bool>(&value)) return static_cast<T>(*flag);
      if (const int64_t* whole = std::get_if<int64_t>(&value)) return static_cast<T>(*whole);
      const double* number = std::get_if<double>(&value);
      if (number != nullptr && std::is_floating_point_v<T>) return static_cast<T>(*number);
      wrong_parameter_type(position, std::is_floating_point_v<T> ? "a number" : "an integer");
    } else if constexpr (std::is_same_v<T, at::Tensor>) {
      if (const at::Tensor* tensor = std::get_if<at::Tensor>(&value)) return *tensor;
      if (std::holds_alternative<std::monostate>(value)) return {};
      wrong_parameter_type(position, "a tensor");
    } else if constexpr (std::is_same_v<T, Tensors> || std::is_same_v<T, at::TensorList>) {
      if (const Tensors* list = std::get_if<Tensors>(&value)) return *list;
      wrong_parameter_type(position, "a list of tensors");
    } else if constexpr (std::is_same_v<T, c10::ScalarType>) {
      if (const auto* dtype = std::get_if<c10::ScalarType>(&value)) return *dtype;
      wrong_parameter_type(position, "a dtype");
    } else {
      static_assert(std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>,
                    "a parameter is a tensor, a list of tensors, a number, a bool, a dtype, a "
                    "string, or an optional of one");
      if (const std::string* text = std::get_if<std::string>(&value)) return *text;
      wrong_parameter_type(position, "a string");
    }
  }
};

template <class T>
struct Parameter<std::optional<T>> {
  static std::optional<T> from(const Value& value, size_t position) {
    if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
    return Parameter<T>::from(value, position);
  }
};

template <class T>
void collect(const T& result, Tensors& into) {
  if constexpr (std::is_same_v<T, at::Tensor>) {
    into.push_back(result);
  } else if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
    into.push_back(result.value_or(at::Tensor()));
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& part : result) collect(part, into);
  } else {
    std::apply([&](const auto&... parts) { (collect(parts, into), ...); }, result);
  }
}

struct Adapted {
  std::optional<size_t> arity;  // nothing if it checks its arguments itself
  std::function<Tensors(const std::vector<Value>&)> call;
};

template <class Result, class... Parameters>
Adapted adapt(std::function<Result(Parameters...)> function) {
  return {sizeof...(Parameters),
          [function = std::move(function)](const std::vector<Value>& values) {
            [[maybe_unused]] size_t position = 0;
            [[maybe_unused]] const auto next = [&]<class T>(std::type_identity<T>) {
              ++position;
              return Parameter<T>::from(values[position - 1], position);
            };
            std::tuple<std::decay_t<Parameters>...> arguments{
                next(std::type_identity<std::decay_t<Parameters>>{})...};
            Tensors outputs;
            if constexpr (std::is_void_v<Result>) {
              std::apply(function, arguments);
            } else {
              collect(std::apply(function, arguments), outputs);
            }
            return outputs;
          }};
}

}  // namespace detail

// It may return nothing, a tensor, or a tuple, pair or vector of tensors.
class Callable {
 public:
  template <class F>
    requires(!std::is_same_v<F, Callable> && !std::is_same_v<F, detail::Adapted> &&
             !std::is_same_v<F, std::nullopt_t> && !std::is_same_v<F, std::optional<Callable>>)
  Callable(F function) : adapted_(detail::adapt(std::function(std::move(function)))) {}

  // For the harness; not part of the public interface.
  explicit Callable(detail::Adapted adapted) : adapted_(std::move(adapted)) {}
  const detail::Adapted& adapted() const { return adapted_; }

 private:
  detail::Adapted adapted_;
};

}  // namespace fusecheck
