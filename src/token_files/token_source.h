// The ids of one token file, whatever its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "streams/byte_stream.h"
#include "tables/table.h"
#include "token_files/token_inputs.h"
#include "token_files/token_reader.h"

namespace tessera {

// Which ids a reader lets through.
class IdFilter {
 public:
  IdFilter(const Vocabulary& vocabulary, const TokenInputOptions& options)
      : vocabulary_(vocabulary), allow_ignored_(options.allow_ignored), pad_id_(options.pad_id) {
    if (options.allow_unknown) std::tie(least_, first_gap_) = std::pair(INT32_MIN, INT32_MAX);
    while (vocabulary.contains(first_gap_)) ++first_gap_;
  }

  bool allows(std::int64_t id) const {
    return (id >= least_ && id < first_gap_) || vocabulary_.contains(id) || (allow_ignored_ && id == -100) ||
           id == pad_id_;
  }

  // All ids below this are allowed, which is quicker to check.
  TokenId first_gap() const { return first_gap_; }
  std::size_t vocabulary_size() const { return vocabulary_.size(); }

 private:
  const Vocabulary& vocabulary_;
  bool allow_ignored_;
  std::optional<std::int64_t> pad_id_;
  std::int64_t least_ = 0;
  TokenId first_gap_ = 0;
};

// Thrown once the ids before it have been appended. The reader knows the document and the position.
struct UnknownId {
  std::string place;
  std::string id;
  bool is_bare = false;  // nothing in the file says how wide its ids are
};

// What the sources of one reader share.
struct ReadSetup {
  const TokenInputOptions& options;
  IdFilter filter;
  ReadWatchers watchers;
  std::vector<bool>& has_seen_kept;  // for each field of options.keep
};

class TokenSource {
 public:
  enum class Stop : std::uint8_t { in_document, document_end, file_end };

  explicit TokenSource(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {}
  virtual ~TokenSource() = default;

  // Appends at most `most` ids of the current document; none at the file's end. Once it has appended one, it
  // does not wait for more input.
  virtual Stop read(Buffer<TokenId>& ids, std::size_t most) = 0;

  // Passes over at most `tokens` ids of the current document, and lowers `tokens` by as many.
  virtual Stop skip(std::uint64_t& tokens);

  // Before anything else is read, passes over whole documents among the first `tokens` ids if it can do so
  // unread. Returns how many, and lowers `tokens`.
  virtual std::uint64_t skip_documents(std::uint64_t& /*tokens*/) { return 0; }

  // Asked before the first read.
  virtual TokenFileLayout layout() const { return {}; }

  virtual bool stalls(Deadline deadline) { return stream_->buffered().empty() && stream_->stalls(deadline); }

  // What goes with the ids that read() last appended. It lasts until the next call.
  struct Fields {
    bool has_labels = false;
    std::span<const std::uint8_t> trained;
    std::string_view kept;  // as in TokenBatch
  };
  const Fields& fields() const { return fields_; }

 protected:
  std::unique_ptr<ByteStream> stream_;
  Fields fields_;
};

using Source = std::unique_ptr<TokenSource>;
using Stream = std::unique_ptr<ByteStream>;

struct OpenedTokens {
  Source source;
  std::optional<TokenOrigin> origin;
};

// The input has a manifest only if that still matches it.
OpenedTokens open_token_file(const TokenInput& input, const ReadSetup& setup);

// A source for each format. Headers have not been read yet.
Source read_id_lines(Stream stream, const ReadSetup& setup);
Source read_id_records(Stream stream, const ReadSetup& setup);
Source read_id_table(const Table& table, const std::string& name, const ReadSetup& setup);
Source read_bin(Stream stream, TokenDtype dtype, const IdFilter& filter);
Source read_npy(Stream stream, const IdFilter& filter);
Source read_llmc(Stream stream, const IdFilter& filter);
Source read_megatron(Stream stream, const std::string& index_path, const IdFilter& filter);

// Adds the borders and the mask of the input's manifest.
Source with_manifest(Source source, const TokenInput& input, const TokenInputOptions& options);

// The width of ids, if the stream begins as an llmc file does.
std::optional<TokenDtype> llmc_dtype(ByteStream& stream);

}  // namespace tessera
