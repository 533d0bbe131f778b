// The ids of one token file, whatever its format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "streams/byte_stream.h"
#include "tables/row_cursor.h"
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

  // Asked before the first read.
  virtual TokenFileLayout layout() const { return {}; }

  virtual bool stalls(Deadline deadline) { return stream_->buffered().empty() && stream_->stalls(deadline); }

  // Of the document that was last read from, as in TokenBatch.
  const std::shared_ptr<const std::vector<std::uint8_t>>& trained() const { return trained_; }
  bool has_unfit_labels() const { return has_unfit_labels_; }

 protected:
  // Labels of another length are a classifier's or a decoder's, and say nothing about these ids.
  void set_trained(std::vector<std::uint8_t> flags, std::size_t tokens) {
    has_unfit_labels_ = tokens != 0 && flags.size() > 1 && flags.size() != tokens;
    trained_ = flags.size() == tokens && tokens != 0
                   ? std::make_shared<std::vector<std::uint8_t>>(std::move(flags))
                   : nullptr;
  }

  std::unique_ptr<ByteStream> stream_;

 private:
  std::shared_ptr<const std::vector<std::uint8_t>> trained_;
  bool has_unfit_labels_ = false;
};

// The prefix P if `path` is P.bin, P.idx or P of a Megatron pair.
std::optional<std::string> megatron_prefix(const std::string& path, std::optional<TokenFormat> format);

std::unique_ptr<TokenSource> open_token_file(const std::string& path, const TokenInputOptions& options,
                                             const IdFilter& filter, const ReadWatchers& watchers, Log& log);

// A source for each format. Headers have not been read yet.
using Stream = std::unique_ptr<ByteStream>;
std::unique_ptr<TokenSource> read_id_lines(Stream stream, const IdFilter& filter,
                                           const std::string& bin_setting);
std::unique_ptr<TokenSource> read_id_records(Stream stream, const IdFilter& filter, bool with_labels);
std::unique_ptr<TokenSource> read_bin(Stream stream, TokenDtype dtype, const IdFilter& filter);
std::unique_ptr<TokenSource> read_npy(Stream stream, const IdFilter& filter);
std::unique_ptr<TokenSource> read_llmc(Stream stream, const IdFilter& filter);
std::unique_ptr<TokenSource> read_megatron(Stream stream, const std::string& index_path,
                                           const IdFilter& filter);
std::unique_ptr<TokenSource> read_id_table(const Table& table, const std::string& name,
                                           const IdFilter& filter, bool with_labels, Progress* progress);

// The width of ids, if the stream begins as an llmc file does.
std::optional<TokenDtype> llmc_dtype(ByteStream& stream);

}  // namespace tessera
