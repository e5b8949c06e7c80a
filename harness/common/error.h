// The error for bad usage or bad input. The command line turns it into exit status 2.
#pragma once

#include <stdexcept>

namespace fusecheck {

struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace fusecheck
