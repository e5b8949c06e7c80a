// Reads the numbers, size expressions, ranges and limits of a signature.
#pragma once

#include "harness/signature/scanner.h"
#include "harness/signature/signature.h"

namespace fusecheck {

class ExpressionParser {
 public:
  // Each new name is added to `size_names`.
  ExpressionParser(Scanner& scanner, std::vector<std::string>& size_names)
      : scanner_(scanner), size_names_(size_names) {}

  Expression expression();
  Scalar scalar();
  // `low..high`
  ValueRange range();
  // One entry of a `where` clause. `1 < K <= D` and `K in 1..8` each give two limits.
  std::vector<Limit> limits();

  // After this, a name that no parameter uses is an error.
  void close_names() { names_closed_ = true; }

 private:
  Expression product();
  Expression factor();
  Bound bound();
  int64_t integer();

  Scanner& scanner_;
  std::vector<std::string>& size_names_;
  bool names_closed_ = false;
  int depth_ = 0;
};

}  // namespace fusecheck
