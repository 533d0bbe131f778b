// What the other headers share. Programs need not include it.
//
// A program that compiles against these headers compiles against later ones: names stay, and structs only
// gain fields at their end. When a struct grows, so does the number in libtessera.so.N.
//
//   find_package(tessera REQUIRED)
//   target_link_libraries(program PRIVATE tessera::tessera)
#pragma once

#include <cstdint>

#include "tessera/error.h"

// To programs, tessera::v1::Name is tessera::Name. The library's own source uses the short names for itself.
#ifdef TESSERA_BUILDING_API
#define TESSERA_NAMESPACE tessera::v1
#else
#define TESSERA_NAMESPACE tessera::inline v1
#endif

namespace TESSERA_NAMESPACE {

// Signed, so that a list of targets can hold -100.
using TokenId = std::int32_t;

}  // namespace TESSERA_NAMESPACE
