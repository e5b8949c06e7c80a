// Where in a result the wrong elements are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusecheck {

// The last dimension runs across and all others down. A cell stands for the worst of its elements.
struct ErrorMap {
  static constexpr int64_t kMaxRows = 32;
  static constexpr int64_t kMaxColumns = 64;

  std::string name;
  std::vector<int64_t> shape;
  int64_t columns = 0;
  // '0' within the bound; else how many digits the error over the bound has, up to '8'; or '9' if
  // only one side is finite.
  std::string cells;
};

}  // namespace fusecheck
