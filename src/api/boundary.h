// What sets a call of the library apart from a command.
#pragma once

#include <exception>
#include <new>

#include "base/error.h"

namespace tessera {

// Runs `work`, and lets only Error and std::bad_alloc out.
template <class Work>
auto as_library_call(Work&& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(with_settings_spelled(error.what(), [](const std::string& name, std::string_view value) {
      return value.empty() ? name : fmt::format("{}={}", name, value);
    }));
  }
}

}  // namespace tessera
