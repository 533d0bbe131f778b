// Every failure in Tessera is a tessera::Error. Its message is one line: the place, the cause and the
// next step. This header stays source-compatible in later releases.
//
//   try {
//     work();
//   } catch (const tessera::Error& error) {
//     std::puts(error.what());  // a.txt: cannot open: No such file or directory; check the path
//   }
#pragma once

#include <stdexcept>

// Marks what the shared library exports.
#define TESSERA_API __attribute__((visibility("default")))

namespace tessera {

class TESSERA_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tessera
