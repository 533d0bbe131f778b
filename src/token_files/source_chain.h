// The files of one reader, opened in turn and checked against its vocabulary.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "token_files/token_source.h"

namespace tessera {

class SourceChain {
 public:
  // All three must outlive it.
  SourceChain(const TokenInputOptions& options, const Vocabulary& vocabulary, Log& log);

  const std::vector<std::string>& paths() const { return paths_; }
  const TokenFileLayout& layout(std::uint32_t file) const { return layouts_[file]; }
  const std::optional<TokenOrigin>& origin() const { return origin_; }
  std::uint64_t stored_bytes() const;
  void watch(const ReadWatchers& watchers) { setup_.watchers = watchers; }

  std::uint32_t file() const { return file_; }
  bool at_end() const { return file_ == inputs_.size(); }
  bool is_open() const { return source_ != nullptr; }
  TokenSource& source() {
    if (!source_) open_file();
    return *source_;
  }
  void next_file();

  // Is told of each step through the file. One that --file-tokens has cut within a document is full, and the
  // document then goes on in the next.
  TokenSource::Stop across_files(TokenSource::Stop stop, std::uint64_t tokens) {
    using enum TokenSource::Stop;
    tokens_in_file_ += tokens;
    has_documents_ |= stop == document_end;
    return stop == document_end && tokens_in_file_ == cut_at_ ? in_document : stop;
  }

 private:
  void open_file();
  void check_vocabulary(const TokenOrigin& origin);

  const Vocabulary& vocabulary_;
  Log& log_;
  std::vector<TokenInput> inputs_;
  std::vector<std::string> paths_;
  std::vector<TokenFileLayout> layouts_;
  std::optional<TokenOrigin> origin_;
  std::optional<std::uint64_t> fingerprint_;
  std::vector<bool> has_seen_kept_;
  ReadSetup setup_;

  std::uint32_t file_ = 0;
  Source source_;
  std::uint64_t tokens_in_file_ = 0;
  std::optional<std::uint64_t> cut_at_;
  bool has_documents_ = false;
};

}  // namespace tessera
