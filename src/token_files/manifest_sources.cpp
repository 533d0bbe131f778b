// What a manifest adds to a format that holds only ids: the documents' borders, and a mask.
#include <algorithm>
#include <charconv>
#include <exception>

#include "base/error.h"
#include "tensor/npy_header.h"
#include "token_files/token_source.h"

namespace tessera {
namespace {

class SourceFilter : public TokenSource {
 public:
  explicit SourceFilter(Source source) : TokenSource(nullptr), source_(std::move(source)) {}

  bool stalls(Deadline /*deadline*/) override { return false; }  // a file with a manifest is no pipe

 protected:
  Source source_;
};

// Documents that end with EOS, or begin with BOS.
class MarkedDocuments final : public SourceFilter {
 public:
  MarkedDocuments(Source source, const TokenInput& input)
      : SourceFilter(std::move(source)),
        landmarks_(input.listed().landmarks),
        is_eos_(input.manifest->borders == Borders::eos),
        markers_(input.manifest->origin.bos_eos),
        is_open_(input.number != 0 && input.manifest->files[input.number - 1].ends_within_document) {}

  TokenFileLayout layout() const override { return {true, source_->layout().stored}; }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    if (next_ == ahead_.size() && !read_ahead())
      return std::exchange(is_open_, false) ? Stop::document_end : Stop::file_end;
    const std::span<const TokenId> rest =
        std::span(ahead_).subspan(next_, std::min(most, ahead_.size() - next_));
    // A BOS at a document's start ends nothing, even if EOS is the same token.
    const TokenId marker = (is_eos_ ? markers_.eos : markers_.bos).value_or(0);
    const std::size_t from = !is_open_ && marker == markers_.bos ? 1 : 0;
    const std::size_t found = from + find_id(rest.subspan(from), marker);
    is_open_ = found == rest.size();
    const std::size_t count = found + (is_eos_ && !is_open_ ? 1 : 0);
    ids.append(rest.first(count));
    next_ += count;
    return is_open_ ? Stop::in_document : Stop::document_end;
  }

  std::uint64_t skip_documents(std::uint64_t& tokens) override {
    const auto after = std::ranges::upper_bound(landmarks_, tokens, {}, &Landmark::begin);
    if (after == landmarks_.begin()) return 0;
    const Landmark& mark = after[-1];
    std::uint64_t before = mark.begin;
    source_->skip(before);
    tokens -= mark.begin;
    is_open_ = is_open_ && mark.begin == 0;
    unmarked_ = mark.end - mark.begin - 1;
    return mark.document;
  }

  Stop skip(std::uint64_t& tokens) override {
    if (unmarked_ == 0) return TokenSource::skip(tokens);
    std::uint64_t count = std::min(tokens, std::exchange(unmarked_, 0));
    tokens -= count;
    source_->skip(count);
    is_open_ = true;
    return Stop::in_document;
  }

 private:
  // The ids before an unknown one are handed over first, so that the error names its place.
  bool read_ahead() {
    constexpr std::size_t kStep = 4096;
    if (failure_) std::rethrow_exception(failure_);
    ahead_.clear();
    next_ = 0;
    try {
      while (ahead_.empty() && source_->read(ahead_, kStep) != Stop::file_end) continue;
    } catch (const UnknownId&) {
      if (ahead_.empty()) throw;
      failure_ = std::current_exception();
    }
    return !ahead_.empty();
  }

  std::span<const Landmark> landmarks_;
  bool is_eos_;
  BosEos markers_;
  bool is_open_;
  std::uint64_t unmarked_ = 0;  // tokens from here on that are known to end no document
  Buffer<TokenId> ahead_;
  std::size_t next_ = 0;
  std::exception_ptr failure_;
};

// Documents whose lengths the manifest lists, with padding between them.
class MeasuredDocuments final : public SourceFilter {
 public:
  MeasuredDocuments(Source source, const TokenInput& input)
      : SourceFilter(std::move(source)), manifest_(input.manifest->path), lengths_(input.listed().lengths) {}

  TokenFileLayout layout() const override {
    return {true, lengths_.find('-') == lengths_.npos ? source_->layout().stored : std::nullopt};
  }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    if (left_ == 0 && !enter_document()) return Stop::file_end;
    const std::size_t before = ids.size();
    fields_.trained = {};
    if (left_ != 0) {
      check_more(source_->read(ids, std::min<std::uint64_t>(most, left_)));
      fields_ = source_->fields();
    }
    left_ -= ids.size() - before;
    return left_ == 0 ? Stop::document_end : Stop::in_document;
  }

  Stop skip(std::uint64_t& tokens) override {
    if (left_ == 0 && !enter_document()) return Stop::file_end;
    const std::uint64_t count = std::min(tokens, left_);
    pass(count);
    tokens -= count;
    left_ -= count;
    return left_ == 0 ? Stop::document_end : Stop::in_document;
  }

 private:
  bool enter_document() {
    while (!lengths_.empty()) {
      std::int64_t length = 0;
      const auto [end, problem] = std::from_chars(lengths_.data(), lengths_.data() + lengths_.size(), length);
      if (problem != std::errc()) fail_damaged();
      lengths_.remove_prefix(std::min<std::size_t>(end - lengths_.data() + 1, lengths_.size()));
      left_ = std::max<std::int64_t>(length, 0);
      if (length >= 0) return true;
      pass(-static_cast<std::uint64_t>(length));
    }
    return false;
  }

  void pass(std::uint64_t tokens) {
    while (tokens != 0) check_more(source_->skip(tokens));
  }

  void check_more(Stop stop) const {
    if (stop == Stop::file_end) fail_damaged();
  }

  [[noreturn]] void fail_damaged() const {
    fail("{}: its lengths do not fit the file; copy it again, or make its files again", manifest_);
  }

  std::string manifest_;
  std::string_view lengths_;
  std::uint64_t left_ = 0;
};

class MaskedIds final : public SourceFilter {
 public:
  MaskedIds(Source source, const std::string& path)
      : SourceFilter(std::move(source)), mask_(std::make_shared<InputFile>(path), {}) {
    if (mask_.starts_with(kNpyMagic)) mask_.discard(npy_header_size(mask_.peek(kNpyPreamble)));
    fields_.has_labels = true;
  }

  TokenFileLayout layout() const override { return {source_->layout().has_borders}; }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    const std::size_t before = ids.size();
    const Stop stop = source_->read(ids, most);
    const std::size_t count = ids.size() - before;
    while (mask_.buffered().size() < count) {
      if (!mask_.fill()) fail("{}: the mask is shorter than its ids; make both again", mask_.name());
    }
    fields_.trained = {reinterpret_cast<const std::uint8_t*>(mask_.buffered().data()), count};
    mask_.skip(count);
    return stop;
  }

  std::uint64_t skip_documents(std::uint64_t& tokens) override {
    const std::uint64_t before = tokens;
    const std::uint64_t documents = source_->skip_documents(tokens);
    mask_.discard(before - tokens);
    return documents;
  }

  Stop skip(std::uint64_t& tokens) override {
    const std::uint64_t before = tokens;
    const Stop stop = source_->skip(tokens);
    mask_.discard(before - tokens);
    return stop;
  }

 private:
  FileStream mask_;
};

}  // namespace

Source with_manifest(Source source, const TokenInput& input, const TokenInputOptions& options) {
  const Manifest& manifest = *input.manifest;
  const Borders borders = options.borders_from_manifest ? manifest.borders : Borders::none;
  if (borders == Borders::eos || borders == Borders::bos)
    source = std::make_unique<MarkedDocuments>(std::move(source), input);
  if (std::optional<ListedFile> mask = input.listed().mask;
      mask && manifest.has_labels && !holds_labels(manifest.format) && reads_masks(options.labels)) {
    if (is_flat(manifest.format) && manifest.borders == Borders::none && !manifest.row_length &&
        options.borders_from_manifest && options.labels == LabelUse::follow) {
      fail(
          "{}: it has too many documents for its manifest to say where they end; write it as parquet or "
          "megatron",
          input.path);
    }
    mask->path = input.mask_path();
    if (!is_unchanged(*mask, manifest.version)) {
      fail("{}: this mask of {} is missing or has changed; put it back, or make both again", mask->path,
           input.path);
    }
    source = std::make_unique<MaskedIds>(std::move(source), mask->path);
  }
  if (borders == Borders::lengths) source = std::make_unique<MeasuredDocuments>(std::move(source), input);
  return source;
}

}  // namespace tessera
