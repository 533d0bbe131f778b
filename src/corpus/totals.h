// How much text there was.
#pragma once

#include <cstdint>

#include "corpus/token_batch.h"

namespace tessera {

struct Totals {
  std::uint64_t tokens = 0;  // BOS and EOS tokens too
  std::uint64_t documents = 0;
  std::uint64_t bytes = 0;  // of the documents' text

  void add(const Fragment& fragment) {
    tokens += fragment.ids_end - fragment.ids_begin;
    documents += fragment.ends_document;
    bytes += fragment.text.size();
  }

  void add(const Totals& other) {
    tokens += other.tokens;
    documents += other.documents;
    bytes += other.bytes;
  }
};

}  // namespace tessera
