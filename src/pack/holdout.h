// Which documents are held out. A hash of the seed and the ids decides, so that copies stay together and a
// document's side depends on neither its format nor its place.
#pragma once

#include <cstdint>
#include <optional>

#include "base/hash.h"
#include "pack/document_part.h"

namespace tessera::pack {

class Holdout {
 public:
  Holdout(double share, std::uint64_t seed) : share_(share), seed_(seed) {}

  // Takes every part in order. Returns whether it ends a document that is held out.
  bool takes(const DocumentPart& part);

  // Fails if a side that was asked for got nothing.
  void check() const;

 private:
  double share_;
  std::uint64_t seed_;
  std::optional<FileHash> open_;
  std::uint64_t documents_ = 0;
  std::uint64_t held_out_ = 0;
};

}  // namespace tessera::pack
