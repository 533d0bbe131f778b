// From a file's bytes to its text.
#pragma once

#include <cstddef>
#include <memory>

#include "streams/byte_stream.h"

namespace tessera {

struct TextStream {
  std::unique_ptr<ByteStream> bytes;
  bool is_verbatim = true;     // the text lies in the file as it is, so it can be read by position
  std::size_t mark_bytes = 0;  // of a UTF-8 byte-order mark that was dropped
};

// Unpacks gzip and zstd, converts UTF-16, drops a byte-order mark and refuses containers such as zip.
// A lone surrogate in UTF-16 becomes U+FFFD, or is an error if `strict`.
TextStream open_text(std::unique_ptr<ByteStream> stored, bool strict = false);

}  // namespace tessera
