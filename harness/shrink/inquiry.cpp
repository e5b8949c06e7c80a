#include "harness/shrink/inquiry.h"

namespace fusecheck {
namespace {

constexpr uint64_t kOtherDraws = 4;

bool has_indices(const Case& subject) {
  return any_tensor(subject, [](const TensorCase& tensor) { return !is_floating(tensor.dtype); });
}

}  // namespace

Answer Inquiry::ask(Case changed) {
  resolve(space, changed);
  return probe_.ask(changed);
}

Answer Inquiry::ask_thoroughly(const Case& changed) {
  Answer answer = ask(changed);
  if (!is_pass(answer) || !(by_chance || has_indices(changed))) return answer;
  for (uint64_t draw = 1; draw <= kOtherDraws; ++draw) {
    const Answer again = ask(with_other_seeds(changed, draw));
    if (again == Answer::passes) answer = again;
    if (again != Answer::fails) continue;
    by_chance = true;
    return again;
  }
  return answer;
}

bool Inquiry::claim(Need need, Answer without_it) {
  if (without_it == Answer::fails || without_it == Answer::unknown) return false;
  needs.push_back({std::move(need), without_it != Answer::passes});
  return true;
}

}  // namespace fusecheck
