// tessera._core, the compiled half of the Python package.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include "base/version.h"

NB_MODULE(_core, module) { module.attr("__version__") = tessera::version(); }
