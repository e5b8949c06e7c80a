// Instantiates the kernels of SwiGLU and GeGLU.
#include "kernels/glu/glu.cuh"

namespace kernels {

template void launch_with<GluSteps>(const GluLaunch&, void*);

}  // namespace kernels
