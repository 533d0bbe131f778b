// PCRE2, for text in bytes.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <string>

namespace tessera {

template <class T>
using Pcre2Pointer = std::unique_ptr<T, void (*)(T*)>;

inline std::string pcre2_message(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

}  // namespace tessera
