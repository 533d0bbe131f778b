// How often each document is taken, so that every source has its share of the tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/buffer.h"
#include "base/threads.h"
#include "pack/document_store.h"
#include "pack/settings.h"

namespace tessera::pack {

struct MixSource {
  std::string path;
  double share;  // in any unit
  std::uint64_t first_document;
  std::uint64_t end_document = 0;
  std::uint64_t tokens = 0;  // that are usable, and not held out
};

// The numbers of the documents, source by source: whole passes, and then a random part that comes as near to
// the source's share of `tokens` as whole documents can. One that is held out is listed once. By default,
// `tokens` is the most that repeats nothing.
Buffer<std::uint64_t> mixed(const DocumentStore& store, std::span<const MixSource> sources,
                            std::optional<std::uint64_t> tokens, const RowRule& rows, std::uint64_t seed,
                            ThreadPool& pool);

}  // namespace tessera::pack
