// Finds the documents of token files that do not record them, by their BOS or EOS tokens.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/log.h"
#include "pack/document_part.h"
#include "pack/settings.h"
#include "token_files/token_reader.h"

namespace tessera::pack {

// Where borders are needed, a file in which they cannot be told is an error.
class DocumentCutter {
 public:
  DocumentCutter(const TokenReader& reader, const BorderRule& borders, Log& log)
      : reader_(reader), borders_(borders), log_(log) {}

  // Takes every batch in order. The parts last as long as the batch, and until the next call.
  std::span<const DocumentPart> cut(const TokenBatch& batch);

  // Ends a document that was to go on in a file that then had nothing.
  std::span<const DocumentPart> finish();

  // The tokens that all documents so far are known to have around them. Nothing before the first.
  const std::optional<BosEos>& bos_eos() const { return bos_eos_; }

  bool has_cut() const { return has_cut_; }

 private:
  // A file without borders, or several numbered ones between which a document may go on.
  struct Stream {
    std::optional<BorderRule::Marker> marker;
    BosEos bos_eos;
    std::optional<TokenId> first_id;
    std::optional<std::uint64_t> stated_documents;  // by its manifest
    std::uint64_t documents = 0;
    std::uint32_t file = 0;  // the last so far
    bool has_labels = false;
    bool has_marker = false;
  };

  Stream begin_stream(const Fragment& first);
  void cut_at_markers(const TokenBatch& batch, const Fragment& whole, Stream& stream);
  void end_stream();
  void check(const Stream& stream, bool is_whole);
  void add(const TokenBatch& batch, const Fragment& whole, std::size_t begin, std::size_t end, bool ends);

  const TokenReader& reader_;
  BorderRule borders_;
  Log& log_;
  Buffer<DocumentPart> parts_;
  std::optional<Stream> stream_;
  std::optional<BosEos> bos_eos_;
  bool is_open_ = false;  // a document has begun and not ended
  bool has_cut_ = false;
  bool has_warned_ = false;
};

// Keeps in `common` only what `other` has too.
void intersect(std::optional<BosEos>& common, const BosEos& other);

}  // namespace tessera::pack
