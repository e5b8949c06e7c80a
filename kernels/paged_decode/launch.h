// Attention of one token over a paged cache. Several blocks split each head's pages, and the last
// of them to finish merges their results.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

constexpr int kMaxDecodeWidth = 128;
constexpr int kDecodeSplits = 2;

struct PagedDecodeLaunch {
  Element element;
  View q;        // [batch, heads, features]
  View k_cache;  // [pages, key heads, slots of a page, features]
  View v_cache;
  View table;    // int32 [batch, pages of a sequence]
  View lengths;  // int32 [batch]
  View out;
  int32_t* arrived;  // a counter for each head; zero before and after
  float* partial;    // for each split of each head: its features, its largest score, and its sum
};

struct PagedDecodeSteps;

}  // namespace kernels
