# What these do is of no account on the emulator: they give hints, or release what holds nothing.
set(FUSECHECK_IDLE_CALLS
    cudaSetDeviceFlags cudaInitDevice cudaDeviceSetCacheConfig cudaDeviceSetSharedMemConfig cudaFuncSetCacheConfig
    cudaFuncSetSharedMemConfig cudaProfilerStart cudaProfilerStop cudaCtxResetPersistingL2Cache cudaStreamSetAttribute
    cudaStreamAttachMemAsync cudaMemAdvise cudaMemAdvise_v2 cudaMemPrefetchAsync cudaMemPrefetchAsync_v2
    cudaMemPoolSetAttribute cudaMemPoolSetAccess cudaMemPoolTrimTo cudaMemPoolDestroy cudaDeviceSetMemPool cudaGraphUpload
    cudaThreadExchangeStreamCaptureMode cuCtxSetCurrent cuCtxPushCurrent_v2 cuCtxDestroy_v2 cuDevicePrimaryCtxRelease_v2
    cuFuncSetCacheConfig cuStreamDestroy_v2 cuEventDestroy_v2 cuProfilerStart cuProfilerStop
    cublasSetWorkspace_v2 cublasSetAtomicsMode cublasSetSmCountTarget cublasLtDestroy
    cublasLtMatmulPreferenceSetAttribute cublasLtMatmulPreferenceDestroy)

# The functions of cuBLAS that take a handle or a descriptor, and some more. Its header may not be installed.
function(fusecheck_list_blas_functions result)
  set(routines
      amax amin asum axpy casum cnrm2 copy dgmm dot dotc dotu drot dscal gbmv geam gelsBatched gemm gemm3m gemm3mBatched
      gemm3mEx gemm3mStridedBatched gemmBatched gemmEx gemmGroupedBatched gemmStridedBatched gemv gemvBatched
      gemvStridedBatched geqrfBatched ger gerc geru getrfBatched getriBatched getrsBatched hbmv hemm hemv her her2 her2k
      herk herkEx herkx hpmv hpr hpr2 matinvBatched nrm2 rot rotg rotm rotmg sbmv scal spmv spr spr2 srot sscal swap symm
      symv syr syr2 syr2k syrk syrkEx syrkx tbmv tbsv tpmv tpsv tpttr trmm trmv trsm trsmBatched trsv trttp zasum znrm2)
  set(names
      AsumEx AxpyEx CopyEx DotEx DotcEx IamaxEx IaminEx Nrm2Ex RotEx RotgEx RotmEx RotmgEx ScalEx SwapEx GemmEx
      GemmBatchedEx GemmGroupedBatchedEx GemmStridedBatchedEx GetAtomicsMode GetSmCountTarget GetEmulationStrategy
      SetEmulationStrategy GetMatrixAsync GetVectorAsync SetMatrixAsync SetVectorAsync Isamax Isamin Idamax Idamin Icamax
      Icamin Izamax Izamin LtMatmulAlgoCapGetAttribute LtMatmulAlgoCheck LtMatmulAlgoGetIds LtMatmulAlgoInit
      LtMatmulAlgoConfigGetAttribute LtMatmulAlgoConfigSetAttribute LtMatmulDescGetAttribute LtMatmulDescInit_internal
      LtMatmulPreferenceGetAttribute LtMatmulPreferenceInit_internal LtMatrixLayoutGetAttribute
      LtMatrixLayoutInit_internal LtMatrixTransform LtMatrixTransformDescCreate LtMatrixTransformDescDestroy
      LtMatrixTransformDescSetAttribute)
  foreach(type S D C Z H)
    list(TRANSFORM routines PREPEND ${type} OUTPUT_VARIABLE typed)
    list(APPEND names ${typed})
  endforeach()
  list(TRANSFORM names PREPEND cublas)
  set(all ${names})
  foreach(suffix _v2 _64 _v2_64)
    list(TRANSFORM names APPEND ${suffix} OUTPUT_VARIABLE versions)
    list(APPEND all ${versions})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

# Writes a weak definition of every function of the real CUDA runtime, the driver and cuBLAS. Those that the
# emulator does not define then report themselves as unsupported, and never reach the real runtime.
function(fusecheck_write_runtime_stubs file)
  execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${CUDART_LIBRARY}"
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T _*cuda[A-Za-z0-9_]+" names "${symbols}")
  # The driver may not be installed, so its names come from its header.
  file(STRINGS "${CUDA_HEADERS_INCLUDE_DIR}/cuda.h" lines REGEX "CUDAAPI cu|#define +cu[A-Z]")
  string(REGEX MATCHALL "[ (]cu[A-Z][A-Za-z0-9_]+" driver "${lines}")
  list(TRANSFORM names REPLACE "^ T " "")
  list(TRANSFORM driver REPLACE "^[ (]" "")
  fusecheck_list_blas_functions(blas)
  list(APPEND names ${driver} ${blas} ${FUSECHECK_IDLE_CALLS})
  list(REMOVE_DUPLICATES names)
  set(text "extern \"C\" {\nint fusecheck_unsupported_call(const char*);\nint fusecheck_library_call(const char*);\n")
  foreach(name IN LISTS names)
    # Libraries register textures and the like as they load, whether or not they use them.
    if(name MATCHES "^__cudaRegister" OR name IN_LIST FUSECHECK_IDLE_CALLS)
      set(result 0)
    elseif(name MATCHES "^cublas")
      set(result "fusecheck_library_call(\"${name}\")")
    else()
      set(result "fusecheck_unsupported_call(\"${name}\")")
    endif()
    string(APPEND text "[[gnu::weak]] int ${name}() { return ${result}; }\n")
  endforeach()
  file(CONFIGURE OUTPUT "${file}" CONTENT "${text}}\n")
endfunction()
