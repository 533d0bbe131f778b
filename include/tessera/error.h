// Every failure in Tessera is a tessera::Error. Its message is one line: the place, the cause and the
// next step. This header stays source-compatible in later releases.
//
//   try {
//     tessera::TextCodec codec("missing.json");
//   } catch (const tessera::Error& error) {
//     std::puts(error.what());
//   }
#pragma once

#include <stdexcept>

namespace tessera {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tessera
