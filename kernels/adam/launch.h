// One step of AdamW, in place, with moments in float32.
#pragma once

#include "kernels/common/views.h"

namespace kernels {

struct AdamLaunch {
  Element element;
  View param;
  View grad;
  View m;
  View v;
  float rate;
  float kept;  // the share of a parameter that decay leaves
  float m_correction;
  float v_correction;
};

}  // namespace kernels
