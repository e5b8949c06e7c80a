// An argument that is wrong on purpose, and that the kernel takes.
#include "harness/checks/checks.h"

namespace fusecheck {

Symptom misuse_symptom(const Case& subject, const Misuse& misuse, const std::string& consequence) {
  const std::string& name = subject.arguments[misuse.argument].name;
  return {Kind::unvalidated,
          "forward takes a " + std::string(misuse.dim ? "mis-sized " : "mistyped ") + name +
              " in silence",
          {name},
          {{"effect", consequence}}};
}

}  // namespace fusecheck
