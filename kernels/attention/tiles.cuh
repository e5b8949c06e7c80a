// The shape that the three scalar attention kernels share. Each warp owns one row, of queries or of
// keys. The other side streams through shared memory in tiles of 32 rows, one for each lane.
#pragma once

#include "kernels/attention/launch.h"
#include "kernels/common/device.cuh"

namespace kernels {

constexpr int kOwnedRows = 4;
constexpr int kColumnsPerLane = kMaxHeadWidth / kWarp;
// Half types that could be read in vectors go to the tensor cores instead.
template <class T>
constexpr int kWidest = sizeof(T) == 4 ? kVectorWidth : 1;

// Rows of floats in shared memory. An odd pitch spreads a column over all banks.
struct Tile {
  float* data;
  int width;

  __host__ __device__ static int pitch(int width) { return width | 1; }
  __device__ float* operator[](int row) const { return data + row * pitch(width); }

  // Copies up to `rows` rows from `first` on. Returns how many there are.
  template <class T, int N>
  __device__ int load(const View& view, RowIndex first, int rows) const {
    rows = static_cast<int>(min(int64_t{rows}, view.sizes[2] - first.inner));
    const int vectors = width / N;
    for (int item = threadIdx.x; item < rows * vectors; item += blockDim.x) {
      const int row = item / vectors;
      const int column = (item - row * vectors) * N;
      const auto values =
          row_at<T>(view, {first.outer, first.middle, first.inner + row}).template load<N>(column);
      for (int i = 0; i < N; ++i) (*this)[row][column + i] = values[i];
    }
    return rows;
  }
};

struct SharedTiles {
  Tile owned[2];
  Tile streamed[2];

  __device__ explicit SharedTiles(int width) {
    extern __shared__ float memory[];
    const Tile all{memory, width};
    for (int i = 0; i < 2; ++i) {
      owned[i] = {all[i * kOwnedRows], width};
      streamed[i] = {all[2 * kOwnedRows + i * kWarp], width};
    }
  }

  static size_t bytes(int64_t width) {
    return sizeof(float) * 2 * (kOwnedRows + kWarp) * Tile::pitch(static_cast<int>(width));
  }
};

// A thread's place in a grid that covers the rows of `view`.
struct Place {
  RowIndex first;  // the block's first row
  RowIndex at;     // this warp's
  int warp;
  int lane;
  bool has_row;  // warps past the end still load tiles and meet barriers

  __device__ explicit Place(const View& view)
      : warp(threadIdx.x / kWarp), lane(threadIdx.x % kWarp) {
    const unsigned groups = (view.sizes[2] + kOwnedRows - 1) / kOwnedRows;
    const unsigned head = blockIdx.x / groups;
    const unsigned heads = view.sizes[1];
    first = {head / heads, head % heads, int64_t{blockIdx.x - head * groups} * kOwnedRows};
    at = {first.outer, first.middle, first.inner + warp};
    has_row = at.inner < view.sizes[2];
  }

  static int64_t blocks(const View& view) {
    return view.sizes[0] * view.sizes[1] * ceil_div(view.sizes[2], kOwnedRows);
  }
};

// Where a query's entry is in `lse` and `delta`.
__device__ inline int64_t query_number(const View& q, RowIndex at) {
  return (at.outer * q.sizes[1] + at.middle) * q.sizes[2] + at.inner;
}

// The keys that a block of queries can see end here.
__device__ inline int64_t visible_keys(const AttentionForward& a, const Place& place) {
  return a.causal ? min(a.k.sizes[2], place.first.inner + kOwnedRows) : a.k.sizes[2];
}

// Where a query's window or its packed sequence begins.
__device__ inline int64_t first_key(const AttentionForward& a, int64_t query) {
  if (a.offsets.data == nullptr) return max(query - a.window, int64_t{0});
  const Row<int32_t> offsets = row_at<int32_t>(a.offsets);
  int64_t low = 0;
  for (int64_t high = a.offsets.sizes[3] - 1; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    (offsets[middle] <= query ? low : high) = middle;
  }
  return offsets[low];
}

__device__ inline int64_t first_tile(const AttentionForward& a, const Place& place) {
  return first_key(a, place.first.inner) / kWarp * kWarp;
}

__device__ inline bool sees(const AttentionForward& a, int64_t query, int64_t earliest,
                            int64_t key) {
  return !a.causal || (earliest <= key && key <= query);
}

struct AttentionSteps {
  template <class T>
  __device__ static float product(float a, float b) {
    return a * b;
  }
  // What the scores are measured from. A query may not have seen a key yet.
  __device__ static float pivot(float largest) { return largest == -INFINITY ? 0 : largest; }
  __device__ static void meet(bool /*has_key*/) { __syncthreads(); }
  // The gradient of the score of a key that the query does not see.
  template <class T>
  __device__ static float hidden_key(float /*lse*/) {
    return 0;
  }
};

template <class T = float, class Steps = AttentionSteps>
__device__ float dot(const float* a, const float* b, int width) {
  float sum = 0;
  for (int i = 0; i < width; ++i) sum += Steps::template product<T>(a[i], b[i]);
  return sum;
}

// One row of a result, spread over a warp's lanes.
struct Accumulator {
  float values[kColumnsPerLane] = {};

  // Adds each of the tile's rows, times the `weight` of the lane with its number.
  __device__ void add(const Tile& tile, int rows, float weight, int lane) {
    for (int row = 0; row < rows; ++row) {
      const float share = __shfl_sync(kAllLanes, weight, row);
#pragma unroll
      for (int i = 0; i < kColumnsPerLane; ++i) {
        if (lane + i * kWarp < tile.width) values[i] += share * tile[row][lane + i * kWarp];
      }
    }
  }

  __device__ void scale(float factor) {
    for (float& value : values) value *= factor;
  }

  template <class T>
  __device__ void store(const View& view, const Place& place) const {
#pragma unroll
    for (int i = 0; i < kColumnsPerLane; ++i) {
      const int column = place.lane + i * kWarp;
      if (column < view.sizes[3]) row_at<T>(view, place.at).set(column, values[i]);
    }
  }
};

}  // namespace kernels
