// A case on the wire.
#pragma once

#include "harness/cases/case.h"
#include "harness/worker/wire.h"

namespace fusecheck {

FUSECHECK_WIRE(Layout, strides, offset, storage, shares)
FUSECHECK_WIRE(TensorCase, name, present, dtype, shape, traits, layout, values, domain, grad,
               fitted, idle)
FUSECHECK_WIRE(NamedScalar, name, value)
FUSECHECK_WIRE(Case, dtype, size_names, sizes, scalars, arguments, gradients, circumstances, misuse,
               history)

}  // namespace fusecheck
