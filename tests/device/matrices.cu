// wmma in every shape, type and layout, on small integers, whose products are exact.
#include <mma.h>

#include "tests/device/programs.cuh"

namespace {

using namespace nvcuda::wmma;

__host__ __device__ int entry(int matrix, int row, int column) {
  return static_cast<int>(fusecheck::mix(matrix, row * 64 + column) % 7);
}

// Each thread returns one element of A * B + C.
template <int M, int N, int K, class Stored, class Factor, class Sum, class Layout>
struct Product {
  __device__ float operator()() const {
    constexpr bool by_rows = std::is_same_v<Layout, row_major>;
    constexpr int pitch = 48;
    __shared__ __align__(32) Stored factors[2][pitch * pitch];
    __shared__ __align__(32) Sum sums[pitch * pitch];
    for (int i = threadIdx.x; i < pitch * pitch; i += blockDim.x) {
      const int row = by_rows ? i / pitch : i % pitch;
      const int column = by_rows ? i % pitch : i / pitch;
      for (int f = 0; f < 2; ++f) factors[f][i] = static_cast<Stored>(entry(f, row, column));
      sums[i] = static_cast<Sum>(entry(2, row, column));
    }
    __syncthreads();
    if (threadIdx.x < 32) {
      fragment<matrix_a, M, N, K, Factor, Layout> a;
      fragment<matrix_b, M, N, K, Factor, Layout> b;
      fragment<accumulator, M, N, K, Sum> sum;
      load_matrix_sync(a, factors[0], pitch);
      load_matrix_sync(b, factors[1], pitch);
      load_matrix_sync(sum, sums, pitch, by_rows ? mem_row_major : mem_col_major);
      mma_sync(sum, a, b, sum);
      store_matrix_sync(sums, sum, pitch, mem_row_major);
    }
    __syncthreads();
    return static_cast<float>(sums[threadIdx.x / N * pitch + threadIdx.x % N]);
  }
};

template <int M, int N, int K, class Stored, class Sum, class Factor = Stored>
void expect_products() {
  std::vector<float> expected;
  for (int i = 0; i < M * N; ++i) {
    int sum = entry(2, i / N, i % N);
    for (int k = 0; k < K; ++k) sum += entry(0, i / N, k) * entry(1, k, i % N);
    expected.push_back(static_cast<float>(sum));
  }
  EXPECT_EQ(on_device<float>(1, M * N, Product<M, N, K, Stored, Factor, Sum, row_major>{}),
            expected);
  EXPECT_EQ(on_device<float>(1, M * N, Product<M, N, K, Stored, Factor, Sum, col_major>{}),
            expected);
}

TEST(Wmma, Halves) {
  expect_products<16, 16, 16, __half, float>();
  expect_products<8, 32, 16, __half, __half>();
  expect_products<32, 8, 16, __nv_bfloat16, float>();
}

TEST(Wmma, IntegersAndTf32) {
  expect_products<16, 16, 16, signed char, int>();
  expect_products<8, 32, 16, unsigned char, int>();
  expect_products<16, 16, 8, float, float, precision::tf32>();
}

}  // namespace
