// A case on the wire.
#pragma once

#include "harness/cases/case.h"
#include "harness/worker/wire.h"

namespace fusecheck {

// Each binds all of a struct's members, so that a new one cannot be forgotten.

template <class W>
void transfer(W& wire, Layout& value) {
  auto& [strides, offset, storage, shares] = value;
  wire(strides, offset, storage, shares);
}

template <class W>
void transfer(W& wire, TensorCase& value) {
  auto& [name, present, dtype, shape, traits, layout, values, domain, grad, fitted, idle] = value;
  wire(name, present, dtype, shape, traits, layout, values, domain, grad, fitted, idle);
}

template <class W>
void transfer(W& wire, NamedScalar& value) {
  auto& [name, scalar] = value;
  wire(name, scalar);
}

template <class W>
void transfer(W& wire, Case& value) {
  auto& [dtype, size_names, sizes, scalars, arguments, gradients, circumstances, misuse] = value;
  wire(dtype, size_names, sizes, scalars, arguments, gradients, circumstances, misuse);
}

}  // namespace fusecheck
