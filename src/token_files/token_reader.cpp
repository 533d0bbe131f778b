#include "token_files/token_reader.h"

#include <algorithm>
#include <bit>
#include <exception>
#include <filesystem>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/pipeline.h"
#include "base/utf8.h"
#include "token_files/token_source.h"

namespace tessera {
namespace {

using Stop = TokenSource::Stop;

bool is_text(const Vocabulary& vocabulary, TokenId id) {
  return vocabulary.contains(id) && vocabulary.kind(id) != TokenKind::special;
}

// Whether the text of `ids` ends with the first bytes of a character.
bool ends_within_character(const Vocabulary& vocabulary, std::span<const TokenId> ids) {
  constexpr std::size_t kMaxLookBack = 16;
  int seen = 0;
  for (std::size_t i = ids.size(); i > 0 && ids.size() - i < kMaxLookBack; --i) {
    const std::string_view bytes = is_text(vocabulary, ids[i - 1]) ? vocabulary.bytes(ids[i - 1]) : "";
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
      ++seen;
      if (!utf8::is_continuation(*byte)) return seen < std::countl_one(static_cast<unsigned char>(*byte));
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> TokenInputOptions::files() const {
  std::vector<std::string> found;
  for (const std::string& path : paths) {
    const std::optional<std::string> prefix = megatron_prefix(path, format);
    found.push_back(prefix ? *prefix + ".bin" : path);
    if (prefix) found.push_back(*prefix + ".idx");
  }
  return paths.empty() ? std::vector<std::string>{"-"} : found;
}

class TokenReader::State {
 public:
  State(const TokenInputOptions& given, const Vocabulary& vocabulary, Log& log)
      : options(given), vocabulary_(vocabulary), filter_(vocabulary, given), log_(log) {
    if (options.paths.empty()) options.paths = {"-"};
    layouts.resize(options.paths.size());
  }

  bool at_end() const { return file_ == options.paths.size(); }

  // What precedes an error is handed over first, as the caller may want no more.
  bool read(TokenBatch& batch) {
    if (failure_) std::rethrow_exception(failure_);
    batch.fragments.clear();
    batch.trained.clear();
    batch.ids.clear();
    batch.ids.append(held_back_);
    held_back_.clear();
    try {
      fill(batch);
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    const std::size_t begin = open_begin(batch);
    if (!failure_) hold_back_last_character(batch, begin);
    if (batch.ids.size() != begin) add_fragment(batch, false);
    counter_.number(batch);
    return !batch.fragments.empty() || !at_end();
  }

  std::uint64_t skip(std::uint64_t tokens) {
    std::uint64_t left = tokens;
    TokenBatch skipped;
    while (!at_end() && left != 0) {
      const std::uint64_t before = left;
      const Stop stop = explaining_unknown_ids(skipped, [&] { return source().skip(left); });
      skipped.fragments.push_back({.ids_end = before - left, .ends_document = stop == Stop::document_end});
      counter_.number(skipped);
      skipped.fragments.clear();
      in_document_ = stop == Stop::in_document;
      document_in_file_ += stop == Stop::document_end;
      if (stop == Stop::file_end) next_file();
    }
    return tokens - left;
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

  TokenInputOptions options;
  ReadWatchers watchers;
  std::vector<TokenFileLayout> layouts;

  // For read_document().
  TokenBatch current;
  std::size_t next_fragment = 0;

 private:
  static std::size_t open_begin(const TokenBatch& batch) {
    return batch.fragments.empty() ? 0 : batch.fragments.end()[-1].ids_end;
  }

  void fill(TokenBatch& batch) {
    const std::size_t start = batch.ids.size();
    const auto used = [&] { return batch.ids.size() - start + batch.fragments.size(); };
    const Deadline deadline = patience_deadline();
    while (!at_end() && used() < options.batch_tokens) {
      if (used() != 0 && source().stalls(deadline)) return;
      const Stop stop = explaining_unknown_ids(
          batch, [&] { return source().read(batch.ids, options.batch_tokens - used()); });
      if (stop == Stop::document_end) add_fragment(batch, true);
      if (stop == Stop::file_end) next_file();
    }
  }

  TokenSource& source() {
    if (!source_) {
      source_ = open_token_file(options.paths[file_], options, filter_, watchers, log_);
      layouts[file_] = source_->layout();
      if (options.paths[file_] == "-") layouts[file_].stored.reset();
    }
    return *source_;
  }

  void next_file() {
    source_.reset();
    document_in_file_ = 0;
    ++file_;
  }

  template <class Read>
  Stop explaining_unknown_ids(const TokenBatch& batch, Read read) {
    try {
      return read();
    } catch (const UnknownId& unknown) {
      const std::uint64_t position =
          (batch.fragments.empty() ? counter_.tokens() : 0) + batch.ids.size() - open_begin(batch);
      fail("{}: id {} (document {}, position {}) is not in the vocabulary of {}; {}", unknown.place,
           unknown.id, document_in_file_, position, vocabulary_.size(), advice_on(unknown));
    }
  }

  std::string advice_on(const UnknownId& unknown) const {
    if (!parse_number<std::int32_t>(unknown.id)) {
      return "no token has such an id, so check " + (unknown.is_bare ? setting("dtype") : "the file");
    }
    std::string advice = unknown.id.starts_with('-')
                             ? "it marks padding or an ignored label, so give the input ids instead"
                             : "name the tokenizer that made it with " + setting("tokenizer");
    if (unknown.is_bare) advice += " and its width with " + setting("dtype");
    return options.unknown_id_cure.empty() ? advice : advice + ", or " + options.unknown_id_cure;
  }

  void hold_back_last_character(TokenBatch& batch, std::size_t begin) {
    constexpr std::size_t kMaxHeld = 1 << 20;
    const std::span<const TokenId> open = std::span(batch.ids).subspan(begin);
    std::size_t whole = open.size();
    while (ends_within_character(vocabulary_, open.first(whole))) --whole;
    if (open.size() - whole > kMaxHeld) return;
    held_back_.append(open.subspan(whole));
    batch.ids.resize(begin + whole);
  }

  void add_fragment(TokenBatch& batch, bool ends_document) {
    const Fragment fragment{.ids_begin = open_begin(batch),
                            .ids_end = batch.ids.size(),
                            .file = file_,
                            .starts_document = !in_document_,
                            .ends_document = ends_document,
                            .follows_text = had_text_};
    batch.fragments.push_back(fragment);
    if (source_ && source_->trained()) {
      const std::size_t done = batch.fragments.size() == 1 ? counter_.tokens() : 0;
      while (batch.trained.size() < fragment.ids_begin) batch.trained.push_back(1);
      batch.trained.append(std::span(*source_->trained()).subspan(done, batch.ids_of(fragment).size()));
      batch.fragments.end()[-1].has_labels = true;
    }
    while (!batch.trained.empty() && batch.trained.size() < fragment.ids_end) batch.trained.push_back(1);
    if (source_ && source_->has_unfit_labels() && !std::exchange(has_warned_of_labels_, true)) {
      log_.warn(
          "{}: document {} has another number of labels than of ids, so they are no mask and are left out",
          input_name(options.paths[file_]), document_in_file_);
    }
    const std::span<const TokenId> ids = batch.ids_of(fragment);
    const auto has_text = [&](TokenId id) {
      return vocabulary_.contains(id) && id != options.pad_id &&
             vocabulary_.begins_text(id, options.skips_special);
    };
    in_document_ = !ends_document;
    had_text_ =
        in_document_ && (had_text_ || (vocabulary_.size() != 0 && std::ranges::any_of(ids, has_text)));
    document_in_file_ += ends_document;
  }

  const Vocabulary& vocabulary_;
  IdFilter filter_;
  Log& log_;
  std::uint32_t file_ = 0;
  std::unique_ptr<TokenSource> source_;
  std::uint64_t document_in_file_ = 0;
  bool in_document_ = false;
  bool had_text_ = false;
  bool has_warned_of_labels_ = false;
  Buffer<TokenId> held_back_;
  FragmentCounter counter_;
  std::exception_ptr failure_;
};

std::unique_ptr<Tokenizer> load_tokenizer_for(const TokenInputOptions& /*input*/, TokenizerOptions& tokenizer,
                                              Log& log) {
  return load_tokenizer(tokenizer, log);
}

TokenOrigin TokenReader::origin(const TokenizerOptions& tokenizer) const {
  if (tokenizer.name.empty()) return {.vocabulary_size = state_->vocabulary().size()};
  return origin_of(tokenizer, state_->vocabulary(), {});
}

TokenReader::TokenReader(const TokenInputOptions& options, const Vocabulary& vocabulary, Log& log)
    : state_(std::make_unique<State>(options, vocabulary, log)) {}

TokenReader::~TokenReader() = default;

const std::vector<std::string>& TokenReader::paths() const { return state_->options.paths; }

const TokenFileLayout& TokenReader::layout(std::uint32_t file) const { return state_->layouts[file]; }

std::uint64_t TokenReader::skip(std::uint64_t tokens) { return state_->skip(tokens); }

bool TokenReader::read(TokenBatch& batch) { return state_->read(batch); }

bool TokenReader::read_document(std::vector<TokenId>& ids) {
  TokenBatch& batch = state_->current;
  ids.clear();
  while (true) {
    while (state_->next_fragment >= batch.fragments.size()) {
      state_->next_fragment = 0;
      if (!read(batch)) return false;
    }
    const Fragment& fragment = batch.fragments[state_->next_fragment++];
    ids.insert(ids.end(), batch.ids_of(fragment).begin(), batch.ids_of(fragment).end());
    if (fragment.ends_document) return true;
  }
}

void TokenReader::read_all(ThreadPool& pool, Progress& progress, const BatchConsumer& consumer) {
  using Next = Pipeline::Next;
  std::vector<TokenBatch> batches(pipeline_slots(pool));
  Pipeline pipeline(pool, batches.size());
  pipeline.add_parallel([&](std::size_t slot, std::size_t) {
    if (consumer.render) consumer.render(batches[slot], slot);
    return Next::go_on;
  });
  pipeline.add_ordered([&](std::size_t slot, std::size_t) {
    return consumer.deliver(batches[slot], slot) ? Next::go_on : Next::stop;
  });

  std::uint64_t total = 0;
  for (const std::string& path : state_->options.files()) {
    std::error_code unknown;
    const std::uintmax_t size = std::filesystem::file_size(path, unknown);
    if (!unknown && !path.ends_with(".idx")) total += size;
  }
  progress.start(total, "B");
  state_->watchers = {&progress, &pipeline.cancelled()};
  pipeline.run([&](std::size_t slot) {
    if (!read(batches[slot])) return Pipeline::Taken::nothing;
    return state_->at_end() ? Pipeline::Taken::last_item : Pipeline::Taken::slow_item;
  });
  progress.finish();
}

}  // namespace tessera
