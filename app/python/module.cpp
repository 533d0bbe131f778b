// tessera._core, the compiled half of the Python package. tessera/_core.pyi lists what it holds.
#include <nanobind/stl/string_view.h>

#include "base/version.h"
#include "calls.h"

NB_MODULE(_core, module) {
  // Objects that live until the exit, as those of a daemon thread do, are no leaks to tell users of.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = tessera::version();
  tessera::python::bind_error(module);
  tessera::python::bind_commands(module);
  tessera::python::bind_tokenizer(module);
  tessera::python::bind_token_files(module);
  tessera::python::bind_score(module);
  tessera::python::bind_model(module);
}
