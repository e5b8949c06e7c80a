// 16 by 16 matrices of half-precision values in shared memory and in a warp's registers, and their
// products on tensor cores.
#pragma once

#include "kernels/attention/launch.h"
#include "kernels/common/device.cuh"

namespace kernels {

constexpr int kSide = 16;

// A warp's matrix of floats. Each lane holds four pairs of neighbours, in two rows.
struct Fragment {
  float values[8] = {};

  __device__ static int half(int i) { return i / 2 % 2; }
  __device__ static int row(int i) { return threadIdx.x % kWarp / 4 + 8 * half(i); }
  __device__ static int column(int i) { return 2 * (threadIdx.x % 4) + i % 2 + i / 4 * 8; }
};

// The same matrix as the factor of a product.
struct Factor {
  unsigned words[4];
};

// sum[0..3] += a * (b0, b1), which is 16 by 8.
template <class T>
__device__ void multiply_add(float* sum, const Factor& a, unsigned b0, unsigned b1) {
#define MMA(type)                                                                             \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"         \
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                       \
               : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b0), \
                 "r"(b1))
  if constexpr (std::is_same_v<T, __half>) {
    MMA("f16");
  } else {
    MMA("bf16");
  }
#undef MMA
}

// 16 rows of a tensor in shared memory, padded with zeros to a multiple of 16 columns.
template <class T>
struct Strip {
  T* data;
  int width;  // with the padding

  // The spare columns spread a matrix's rows over the banks.
  __host__ __device__ static int pitch(int64_t width) { return ceil_div(width, kSide) * kSide + 8; }
  static size_t bytes(int64_t width) { return sizeof(T) * kSide * pitch(width); }

  __device__ Strip(int number, int64_t features) : width(pitch(features) - 8) {
    extern __shared__ uint4 strips[];
    data = reinterpret_cast<T*>(strips) + number * kSide * pitch(features);
  }

  __device__ unsigned address(int row, int column) const {
    return __cvta_generic_to_shared(data + row * (width + 8) + column);
  }

  // Starts to copy. `wait_for_strips` must follow.
  __device__ void load(const View& view, RowIndex first) const {
    const int vectors = width / kVectorWidth;
    for (int item = threadIdx.x; item < kSide * vectors; item += blockDim.x) {
      const int row = item / vectors;
      const int column = (item - row * vectors) * kVectorWidth;
      const bool inside = first.inner + row < view.sizes[2] && column < view.sizes[3];
      const T* from = row_at<T>(view, {first.outer, first.middle, first.inner + row}).data + column;
      asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(address(row, column)),
                   "l"(inside ? from : view.data), "r"(inside ? 8 : 0));
    }
  }

  template <bool Transposed>
  __device__ Factor factor(int column) const {
    Factor f;
    const unsigned at = address(threadIdx.x % kSide, column + threadIdx.x % kWarp / kSide * 8);
#define LOAD(how)                                                                        \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])  \
               : "r"(at)                                                                 \
               : "memory")
    if constexpr (Transposed) {
      LOAD(".trans");
    } else {
      LOAD("");
    }
#undef LOAD
    return f;
  }

  // The dot products of its rows with those of `other`.
  __device__ Fragment dot(const Strip& other) const {
    Fragment sum;
    for (int column = 0; column < width; column += kSide) {
      const Factor a = factor<false>(column);
      const Factor b = other.factor<false>(column);
      multiply_add<T>(sum.values, a, b.words[0], b.words[2]);
      multiply_add<T>(sum.values + 4, a, b.words[1], b.words[3]);
    }
    return sum;
  }
};

__device__ inline void wait_for_strips() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// 16 rows of a result.
template <class T>
struct Rows {
  Fragment parts[kMaxHeadWidth / kSide];

  // Adds weights * strip, with the weights rounded to T.
  __device__ void add(const Fragment& weights, const Strip<T>& strip) {
    Factor a;
    for (int i = 0; i < 4; ++i) {
      const Pack<T, 2> pair{
          {static_cast<T>(weights.values[2 * i]), static_cast<T>(weights.values[2 * i + 1])}};
      memcpy(&a.words[i], &pair, sizeof(pair));
    }
#pragma unroll
    for (int part = 0; part < kMaxHeadWidth / kSide; ++part) {
      if (part * kSide >= strip.width) break;
      const Factor b = strip.template factor<true>(part * kSide);
      multiply_add<T>(parts[part].values, a, b.words[0], b.words[1]);
      multiply_add<T>(parts[part].values + 4, a, b.words[2], b.words[3]);
    }
  }

  // By a factor for each of the lane's two rows.
  __device__ void scale(float upper, float lower) {
    for (Fragment& part : parts) {
      for (int i = 0; i < 8; ++i) part.values[i] *= Fragment::half(i) == 0 ? upper : lower;
    }
  }

  // Into a dense tensor.
  __device__ void store(const View& view, RowIndex first) const {
    T* start = row_at<T>(view, first).data;
    const int width = static_cast<int>(view.sizes[3]);
    const int rows = static_cast<int>(min(view.sizes[2] - first.inner, int64_t{kSide}));
#pragma unroll
    for (int part = 0; part < kMaxHeadWidth / kSide; ++part) {
      if (part * kSide >= width) break;
      for (int i = 0; i < 8; i += 2) {
        const int column = part * kSide + Fragment::column(i);
        if (Fragment::row(i) >= rows || column >= width) continue;
        Row<T>{start + Fragment::row(i) * width, 1}.template store<2>(
            column, {{parts[part].values[i], parts[part].values[i + 1]}});
      }
    }
  }
};

}  // namespace kernels
