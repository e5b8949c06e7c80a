// cuBLASLt's descriptors and its product. The numbers are those of cublasLt.h.
#include <cstring>

#include "harness/emulator/runtime/products.h"

using namespace fusecheck::emulator;

namespace {

// Each attribute is an integer or a pointer.
using Attributes = std::map<int, int64_t>;

enum LayoutAttribute : uint8_t {
  kLtType,
  kLtOrder,
  kLtRows,
  kLtColumns,
  kLtLeading,
  kLtBatches,
  kLtBatchStride
};
enum ProductAttribute : uint8_t {
  kLtCompute = 0,
  kLtScaleType = 1,
  kLtPointerMode = 2,
  kLtTurnsA = 3,
  kLtTurnsB = 4,
  kLtEpilogue = 7,
  kLtBias = 8,
  kLtAuxiliary = 11,
  kLtAuxiliaryLeading = 12,
  kLtMultiprocessors = 15,
  kLtFastSums = 25,
  kLtBiasType = 26,
};
enum Epilogue : uint8_t {
  kLtPlain = 1,
  kLtRelu = 2,
  kLtAddsBias = 4,
  kLtGelu = 32,
  kLtStoresSum = 128
};

struct Heuristic {
  std::array<uint64_t, 8> algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

int64_t attribute_of(const Attributes& attributes, int name, int64_t otherwise = 0) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? otherwise : found->second;
}

int set_attribute(Attributes* attributes, int name, const void* value, size_t bytes) {
  int64_t& own = (*attributes)[name] = 0;
  std::memcpy(&own, value, std::min(bytes, sizeof(own)));
  return 0;
}

int destroy_attributes(Attributes* attributes) {
  delete attributes;
  return 0;
}

Matrices laid_out(const void* start, const Attributes& layout) {
  const int64_t order = attribute_of(layout, kLtOrder);
  if (order > 1) unsupported("a cuBLASLt matrix in tiles");
  const int64_t leading = attribute_of(layout, kLtLeading);
  return {start,
          static_cast<int>(attribute_of(layout, kLtType)),
          attribute_of(layout, kLtRows),
          attribute_of(layout, kLtColumns),
          order == 0 ? 1 : leading,
          order == 0 ? leading : 1,
          attribute_of(layout, kLtBatchStride)};
}

void add_epilogue(BlasProduct& product, const Attributes& about) {
  const int64_t epilogue = attribute_of(about, kLtEpilogue, kLtPlain);
  const bool stores = (epilogue & kLtStoresSum) != 0;
  if ((epilogue & ~(kLtPlain | kLtRelu | kLtAddsBias | kLtGelu | kLtStoresSum)) != 0 ||
      (stores && (epilogue & kLtGelu) == 0))
    unsupported("the cuBLASLt epilogue " + std::to_string(epilogue));
  const Matrices& d = product.d;
  const auto pointer = [&](int name) {
    return std::bit_cast<const void*>(attribute_of(about, name));
  };
  if ((epilogue & kLtAddsBias) != 0)
    product.bias = {pointer(kLtBias), static_cast<int>(attribute_of(about, kLtBiasType, d.type)),
                    d.rows, 1};
  if (stores)
    product.before_activation = {pointer(kLtAuxiliary),
                                 d.type,
                                 d.rows,
                                 d.columns,
                                 1,
                                 attribute_of(about, kLtAuxiliaryLeading)};
  if ((epilogue & kLtRelu) != 0) product.activation = Activation::relu;
  if ((epilogue & kLtGelu) != 0) product.activation = Activation::gelu;
}

void require_known(const Attributes& about) {
  constexpr std::array known{kLtCompute,         kLtScaleType, kLtTurnsA,    kLtTurnsB,
                             kLtEpilogue,        kLtBias,      kLtAuxiliary, kLtAuxiliaryLeading,
                             kLtMultiprocessors, kLtFastSums,  kLtBiasType};
  for (const auto& [name, value] : about) {
    if (value > (name == kLtPointerMode ? 1 : 0) && std::ranges::count(known, name) == 0)
      unsupported("the cuBLASLt attribute " + std::to_string(name));
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cublasLtCreate(void** handle) {
  *handle = &machine();
  return 0;
}
int cublasLtMatmulPreferenceCreate(void** preference) { return cublasLtCreate(preference); }

int cublasLtMatmulDescCreate(Attributes** about, int compute, int scale_type) {
  *about = new Attributes{{kLtCompute, compute}, {kLtScaleType, scale_type}};
  return 0;
}
int cublasLtMatrixLayoutCreate(Attributes** layout, int type, int64_t rows, int64_t columns,
                               int64_t leading) {
  *layout = new Attributes{
      {kLtType, type}, {kLtRows, rows}, {kLtColumns, columns}, {kLtLeading, leading}};
  return 0;
}
int cublasLtMatmulDescSetAttribute(Attributes* about, int name, const void* value, size_t bytes) {
  return set_attribute(about, name, value, bytes);
}
int cublasLtMatrixLayoutSetAttribute(Attributes* layout, int name, const void* value,
                                     size_t bytes) {
  return set_attribute(layout, name, value, bytes);
}
int cublasLtMatmulDescDestroy(Attributes* about) { return destroy_attributes(about); }
int cublasLtMatrixLayoutDestroy(Attributes* layout) { return destroy_attributes(layout); }

int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*about*/, void* /*a*/, void* /*b*/,
                                   void* /*c*/, void* /*d*/, void* /*preference*/, int wanted,
                                   Heuristic* results, int* count) {
  *count = std::min(wanted, 1);
  std::fill_n(results, *count, Heuristic{});
  return 0;
}

int cublasLtMatmul(void* /*handle*/, const Attributes* about, const void* alpha, const void* a,
                   const Attributes* of_a, const void* b, const Attributes* of_b, const void* beta,
                   const void* c, const Attributes* of_c, void* d, const Attributes* of_d,
                   const void* /*algorithm*/, void* /*workspace*/, size_t /*bytes*/,
                   cudaStream_t stream) {
  BlasProduct product;
  const cudaError_t error = guarded([&] {
    require_known(*about);
    product = {"cublasLtMatmul",
               laid_out(a, *of_a).turned_if(attribute_of(*about, kLtTurnsA) != 0),
               laid_out(b, *of_b).turned_if(attribute_of(*about, kLtTurnsB) != 0),
               laid_out(c, of_c != nullptr ? *of_c : *of_d),
               laid_out(d, *of_d),
               attribute_of(*of_d, kLtBatches, 1),
               static_cast<int>(attribute_of(*about, kLtScaleType)),
               alpha,
               beta};
    add_epilogue(product, *about);
    return cudaSuccess;
  });
  return error == cudaSuccess ? multiply(product, stream) : kBlasUnsupported;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
