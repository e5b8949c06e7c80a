// The driver API's tensor maps.
#include <cuda.h>

#include <algorithm>
#include <cstring>

#include "harness/common/names.h"
#include "harness/emulator/runtime/errors.h"
#include "harness/emulator/tensor_map.h"

using namespace fusecheck;
using namespace fusecheck::emulator;

namespace {

// Three types stand in another order than in PTX.
TensorElement element_of(CUtensorMapDataType type) {
  if (type == CU_TENSOR_MAP_DATA_TYPE_FLOAT64) return TensorElement::f64;
  if (type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16) return TensorElement::bf16;
  return type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ ? TensorElement::f32_ftz
                                                     : static_cast<TensorElement>(type);
}

CUresult store_map(CUtensorMap* to, const TensorMap& map) {
  if (!map.problem().empty()) return CUDA_ERROR_INVALID_VALUE;
  std::memset(static_cast<void*>(to), 0, kTensorMapBytes);
  std::memcpy(static_cast<void*>(to), &map, sizeof(map));
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill fill) {
  if (const Gpu gpu = machine().profile.gpu; properties_of(gpu).architecture < 90) {
    machine().report({FaultKind::unsupported, "a tensor map on the " + name_of(gpu)});
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  if (rank == 0 || rank > kMaxTensorRank) return CUDA_ERROR_INVALID_VALUE;
  TensorMap map{.address = std::bit_cast<uint64_t>(address),
                .last_dimension = static_cast<uint8_t>(rank - 1),
                .element = element_of(type),
                .interleave = static_cast<uint8_t>(interleave),
                .swizzle = static_cast<uint8_t>(std::min(swizzle, CU_TENSOR_MAP_SWIZZLE_128B)),
                .fills_nan = static_cast<uint8_t>(fill)};
  // The later modes are those of 128 bytes with wider atoms.
  map.atomicity = static_cast<uint8_t>(swizzle - map.swizzle);
  if ((map.atomicity != 0 || map.element >= TensorElement::b4) &&
      !properties_of(machine().profile.gpu).is_blackwell())
    return CUDA_ERROR_INVALID_VALUE;
  for (uint32_t i = 0; i < rank; ++i) {
    if (sizes[i] - 1 > UINT32_MAX) return CUDA_ERROR_INVALID_VALUE;
    map.last_indices[i] = static_cast<uint32_t>(sizes[i] - 1);
    map.box[i] = box[i];
    map.steps[i] = steps[i];
    if (i > 0) map.strides[i - 1] = strides[i - 1];
  }
  return store_map(encoded, map);
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* encoded, void* address) {
  TensorMap map;
  std::memcpy(static_cast<void*>(&map), encoded, sizeof(map));
  map.address = std::bit_cast<uint64_t>(address);
  return store_map(encoded, map);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
