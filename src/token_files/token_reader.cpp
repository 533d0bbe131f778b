#include "token_files/token_reader.h"

#include <algorithm>
#include <bit>
#include <exception>

#include "base/error.h"
#include "base/output_path.h"
#include "base/parse_number.h"
#include "base/pipeline.h"
#include "base/utf8.h"
#include "token_files/source_chain.h"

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
  for (const TokenInput& input : find_token_inputs(*this)) {
    for (std::string& path : input.files()) found.push_back(std::move(path));
  }
  return found;
}

class TokenReader::State {
 public:
  State(const TokenInputOptions& given, const Vocabulary& of_ids, Log& log)
      : options(given), vocabulary(of_ids), files(options, vocabulary, log) {}

  bool at_end() const { return files.at_end() && !failure_; }

  // What precedes an error is handed over first, as the caller may want no more.
  bool read(TokenBatch& batch) {
    if (failure_) std::rethrow_exception(failure_);
    batch.clear();
    kept_ends_.clear();
    batch.ids.append(held_back_);
    batch.trained.append(held_back_trained_);
    held_back_.clear();
    held_back_trained_.clear();
    try {
      fill(batch);
    } catch (const Error&) {
      failure_ = std::current_exception();
      if (files.is_open() && source().fields().has_labels)
        batch.ids.resize(std::max(batch.trained.size(), open_begin(batch)));
    }
    const std::size_t begin = open_begin(batch);
    if (!failure_) hold_back_last_character(batch, begin);
    if (batch.ids.size() != begin) add_fragment(batch, false);
    if (!batch.trained.empty()) batch.mark_trained();
    list_kept(batch);
    counter_.number(batch);
    return !batch.fragments.empty() || !at_end();
  }

  std::uint64_t skip(std::uint64_t tokens) {
    std::uint64_t left = tokens;
    TokenBatch skipped;
    while (!at_end() && left != 0) {
      if (!files.is_open()) skip_documents(left);
      if (left == 0) break;
      const std::uint64_t before = left;
      const Stop found = explaining_unknown_ids(skipped, [&] { return source().skip(left); });
      const Stop stop = files.across_files(found, before - left);
      skipped.fragments.push_back({.ids_end = before - left, .ends_document = stop == Stop::document_end});
      counter_.number(skipped);
      skipped.fragments.clear();
      if (stop != Stop::file_end) in_document_ = stop == Stop::in_document;
      document_in_file_ += stop == Stop::document_end;
      if (stop == Stop::file_end) next_file();
    }
    return tokens - left;
  }

  const TokenInputOptions options;
  const Vocabulary& vocabulary;
  SourceChain files;

  // For read_document().
  TokenBatch current;
  std::size_t next_fragment = 0;

 private:
  static std::size_t open_begin(const TokenBatch& batch) {
    return batch.fragments.empty() ? 0 : batch.fragments.end()[-1].ids_end;
  }

  void fill(TokenBatch& batch) {
    const std::size_t start = batch.ids.size();
    const auto used = [&] {
      return batch.ids.size() - start + batch.fragments.size() + batch.kept_text.size();
    };
    const Deadline deadline = patience_deadline();
    while (!at_end() && used() < options.batch_tokens) {
      if (used() != 0 && source().stalls(deadline)) return;
      const std::size_t before = batch.ids.size();
      const Stop found = explaining_unknown_ids(
          batch, [&] { return source().read(batch.ids, options.batch_tokens - used()); });
      const Stop stop = files.across_files(found, batch.ids.size() - before);
      if (stop == Stop::file_end) {
        next_file();
        continue;
      }
      has_labels_ = source().fields().has_labels;
      if (has_labels_) {
        batch.mark_trained(before);
        batch.trained.append(source().fields().trained);
      }
      if (stop == Stop::document_end) add_fragment(batch, true);
    }
  }

  void skip_documents(std::uint64_t& tokens) {
    const std::uint64_t before = tokens;
    document_in_file_ = source().skip_documents(tokens);
    files.across_files(Stop::in_document, before - tokens);
    if (document_in_file_ == 0) return;
    counter_.pass(document_in_file_);
    in_document_ = false;
  }

  TokenSource& source() { return files.source(); }

  void next_file() {
    document_in_file_ = 0;
    files.next_file();
  }

  template <class Read>
  Stop explaining_unknown_ids(const TokenBatch& batch, Read read) {
    try {
      return read();
    } catch (const UnknownId& unknown) {
      const std::uint64_t position =
          (batch.fragments.empty() ? counter_.tokens() : 0) + batch.ids.size() - open_begin(batch);
      fail("{}: id {} (document {}, position {}) is not in the vocabulary of {}; {}", unknown.place,
           unknown.id, document_in_file_, position, vocabulary.size(), advice_on(unknown));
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
    return options.unknown_id_hint.empty() ? advice : advice + ", or " + options.unknown_id_hint;
  }

  void hold_back_last_character(TokenBatch& batch, std::size_t begin) {
    constexpr std::size_t kMaxHeld = 1 << 20;
    const std::span<const TokenId> open = std::span(batch.ids).subspan(begin);
    std::size_t whole = open.size();
    while (ends_within_character(vocabulary, open.first(whole))) --whole;
    if (open.size() - whole > kMaxHeld) return;
    held_back_.append(open.subspan(whole));
    batch.ids.resize(begin + whole);
    if (!has_labels_ || open.empty()) return;
    held_back_trained_.append(std::span(batch.trained).subspan(begin + whole));
    batch.trained.resize(begin + whole);
  }

  void add_fragment(TokenBatch& batch, bool ends_document) {
    const Fragment fragment{.ids_begin = open_begin(batch),
                            .ids_end = batch.ids.size(),
                            .file = files.file(),
                            .starts_document = !in_document_,
                            .ends_document = ends_document,
                            .follows_text = had_text_,
                            .has_labels = has_labels_};
    batch.fragments.push_back(fragment);
    if (!options.keep.empty() || options.labels == LabelUse::show) {
      if (files.is_open()) batch.kept_text.append(source().fields().kept);
      kept_ends_.push_back(batch.kept_text.size());
    }
    const std::span<const TokenId> ids = batch.ids_of(fragment);
    const auto has_text = [&](TokenId id) {
      return vocabulary.contains(id) && id != options.pad_id &&
             vocabulary.begins_text(id, options.skips_special);
    };
    in_document_ = !ends_document;
    had_text_ = in_document_ && (had_text_ || (vocabulary.size() != 0 && std::ranges::any_of(ids, has_text)));
    document_in_file_ += ends_document;
  }

  void list_kept(TokenBatch& batch) const {
    std::size_t begin = 0;
    for (const std::size_t end : kept_ends_) {
      batch.kept.push_back(PaddedText(batch.kept_text).substr(begin, end - begin));
      begin = end;
    }
  }

  std::uint64_t document_in_file_ = 0;
  bool in_document_ = false;
  bool had_text_ = false;
  bool has_labels_ = false;
  Buffer<TokenId> held_back_;
  Buffer<std::uint8_t> held_back_trained_;
  std::vector<std::size_t> kept_ends_;
  FragmentCounter counter_;
  std::exception_ptr failure_;
};

std::unique_ptr<Tokenizer> load_tokenizer_for(const TokenInputOptions& input, TokenizerOptions& tokenizer,
                                              Log& log) {
  if (is_chosen(tokenizer)) return load_tokenizer(tokenizer, log);
  const std::vector<TokenInput> inputs = find_token_inputs(input);
  const std::optional<TokenOrigin> origin = first_origin(inputs);
  for (const TokenInput& file : inputs) {
    if (origin || !file.manifest || !file.manifest->origin.must_be_told() || !path_exists(file.path))
      continue;
    fail(
        "{}: it has changed since it was made with the tokenizer {}; say which made it now with {}, or "
        "remove {}",
        file.path, file.manifest->origin.tokenizer.name, setting("tokenizer"), file.manifest->path);
  }
  if (!origin) return load_tokenizer(tokenizer, log);
  tokenizer = origin->tokenizer;
  try {
    return load_tokenizer(tokenizer, log);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    fail("the input was made with the tokenizer {}, which does not load here ({}); name it with {}",
         tokenizer.name, message.substr(0, message.find("; ")), setting("tokenizer"));
  }
}

TokenOrigin TokenReader::origin(const TokenizerOptions& tokenizer) const {
  const std::optional<TokenOrigin>& found = state_->files.origin();
  if (!is_chosen(tokenizer)) return found.value_or(TokenOrigin{.vocabulary_size = state_->vocabulary.size()});
  return origin_of(tokenizer, state_->vocabulary, found ? found->bos_eos : BosEos());
}

TokenReader::TokenReader(const TokenInputOptions& options, const Vocabulary& vocabulary, Log& log)
    : state_(std::make_unique<State>(options, vocabulary, log)) {}

TokenReader::~TokenReader() = default;

const std::vector<std::string>& TokenReader::paths() const { return state_->files.paths(); }

const TokenFileLayout& TokenReader::layout(std::uint32_t file) const { return state_->files.layout(file); }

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

  progress.start(state_->files.stored_bytes(), "B");
  state_->files.watch({&progress, &pipeline.cancelled()});
  pipeline.run([&](std::size_t slot) {
    if (!read(batches[slot])) return Pipeline::Taken::nothing;
    return state_->at_end() ? Pipeline::Taken::last_item : Pipeline::Taken::slow_item;
  });
  progress.finish();
}

}  // namespace tessera
