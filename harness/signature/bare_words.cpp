#include "harness/signature/bare_words.h"

#include <fmt/format.h>

#include "harness/common/names.h"

namespace fusecheck {
namespace {

bool is_in_a_shape(const Signature& signature, size_t size) {
  return std::ranges::any_of(signature.tensors, [&](const TensorParameter& tensor) {
    return std::ranges::any_of(tensor.dimensions,
                               [&](const Expression& length) { return length.mentions(size); });
  });
}

// Sizes are written `n`, `M`, `Out` or `BLOCK`, and values `silu` or `SiLU`.
bool reads_as_a_value(std::string_view word) {
  const auto is_lower = [](unsigned char c) { return std::islower(c) != 0; };
  const auto is_upper = [](unsigned char c) { return std::isupper(c) != 0; };
  return word.size() > 2 &&
         (is_lower(word[0]) || (std::ranges::any_of(word, is_lower) && is_upper(word.back()) &&
                                is_upper(word.end()[-2])));
}

}  // namespace

void reject_misread_words(const Signature& signature, std::span<const BareWord> words,
                          const Scanner& scanner) {
  for (const auto& [token, use] : words) {
    const std::string word(token.text);
    const auto size = static_cast<size_t>(std::ranges::find(signature.size_names, word) -
                                          signature.size_names.begin());
    if (is_in_a_shape(signature, size)) continue;
    if (contains(std::array{"inf", "infinity", "nan"}, lower_case(word)))
      scanner.fail_at(token.place,
                      "a value or a bound must be finite; write a number, such as 1e4");
    if (use == BareWord::Use::value && word == "float") scanner.fail_at(token.place, kNotAValue);
    const bool is_limited = std::ranges::any_of(
        signature.limits, [&](const Limit& limit) { return limit.mentions(size); });
    const bool is_shared = std::ranges::count(words, token.text, [](const BareWord& other) {
                             return other.token.text;
                           }) > 1;
    if (is_limited || is_shared || use == BareWord::Use::bound || !reads_as_a_value(word)) continue;
    const std::string value =
        use == BareWord::Use::value ? fmt::format("'{}' for a string", word) : "a number";
    scanner.fail_at(token.place, fmt::format("no tensor has a size of this name; write {}, or add "
                                             "`where {} >= 1` for a size",
                                             value, word));
  }
}

}  // namespace fusecheck
