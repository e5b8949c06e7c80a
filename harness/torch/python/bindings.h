// What the Python modules of both devices share.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "fusecheck/callable.h"

namespace fusecheck {

pybind11::object to_python(const detail::Value& value);

void bind_worker(pybind11::module_& module);
void bind_live_calls(pybind11::module_& module);
void bind_answers(pybind11::module_& module);
void bind_signatures(pybind11::module_& module);

}  // namespace fusecheck
