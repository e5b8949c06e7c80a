// Copies each token's keys and values to its slot in a paged cache.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct PagedWriteLaunch {
  Element element;
  View k;  // [tokens, heads, features]
  View v;
  View k_cache;  // [pages, heads, slots of a page, features]
  View v_cache;
  View slots;  // int64; a negative one is skipped
};

}  // namespace kernels
