// Passes documents on in the order in which they are read, where nothing needs all of them at once.
#pragma once

#include <array>
#include <cstdint>

#include "pack/destination.h"
#include "pack/document_part.h"
#include "streams/spool.h"

namespace tessera::pack {

class Relay {
 public:
  explicit Relay(Destinations& destinations) : destinations_(destinations) {}

  // `is_held_out` is read at a document's end.
  void add(const DocumentPart& part, bool is_held_out);

  // Writes what has been added. It must be called while the parts' fields last.
  void flush();

 private:
  void end_fragment(const DocumentPart& part, bool ends_document, bool is_held_out);
  void flush(bool is_held_out);

  Destinations& destinations_;
  std::array<TokenBatch, 2> batches_;
  std::uint64_t documents_ = 0;

  // Of the document that is open. If its side is not yet known, its ids wait.
  std::uint64_t tokens_ = 0;
  bool is_open_ = false;
  bool is_begun_in_output_ = false;
  Spool waiting_;
  Buffer<char> coded_;
};

}  // namespace tessera::pack
