// The strings of an Arrow column, read where they lie, through Arrow's C data interface.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "calls.h"

namespace tessera::python {

struct ArrowTexts {
  std::vector<std::string_view> texts;
  std::vector<nb::object> owners;  // the capsules that keep the column's memory
};

// `column` has __arrow_c_array__ or __arrow_c_stream__. Gives nothing unless it holds string, large_string or
// string_view. A null is an error.
std::optional<ArrowTexts> texts_of_column(nb::handle column);

}  // namespace tessera::python
