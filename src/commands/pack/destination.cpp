#include "commands/pack/destination.h"

#include "base/setting.h"
#include "commands/output_names.h"
#include "views/cells.h"

namespace tessera {

Destination::Destination(Outputs& outputs, const TokenOutputOptions& options, std::size_t vocabulary_size,
                         views::TextOutput* per_document)
    : writer_(outputs, options, {.vocabulary_size = vocabulary_size}, 1),
      name_(is_standard(options.path) ? "standard output" : options.path),
      name_in_json_(views::json_string(options.path.empty() ? "-" : options.path)),
      row_length_(options.row_length),
      per_document_(per_document) {}

void Destination::add(std::span<const TokenId> ids, std::uint64_t document, bool ends_document) {
  constexpr std::size_t kBatchTokens = 32 << 10;
  const std::size_t begin = batch_.ids.size();
  batch_.ids.append(ids);
  tokens_ += ids.size();
  if (!row_length_)
    batch_.fragments.push_back(
        {.ids_begin = begin, .ids_end = batch_.ids.size(), .ends_document = ends_document});
  if (batch_.ids.size() + batch_.fragments.size() >= kBatchTokens + row_length_.value_or(0)) flush();
  if (!ends_document || per_document_ == nullptr) return;
  per_document_->write(fmt::format("{{\"doc\":{},\"output\":{},\"start\":{},\"tokens\":{}}}\n", document,
                                   name_in_json_, document_start_, tokens_ - document_start_));
  document_start_ = tokens_;
}

void Destination::flush() {
  remainder_.clear();
  if (row_length_) {
    std::size_t end = 0;
    for (; end + *row_length_ <= batch_.ids.size(); end += *row_length_) {
      batch_.fragments.push_back({.ids_begin = end, .ids_end = end + *row_length_});
    }
    remainder_.append(std::span(batch_.ids).subspan(end));
    batch_.ids.resize(end);
  }
  counter_.number(batch_);
  writer_.render(batch_, 0);
  writer_.write(batch_, 0);
  batch_.fragments.clear();
  batch_.ids.clear();
  batch_.ids.append(remainder_);
}

void Destination::finish(Log& log) {
  flush();
  writer_.finish(log);
  warn_if_misnamed(name_, writer_.format(), log);
  if (!row_length_ || remainder_.empty()) return;
  if (tokens_ < *row_length_) {
    log.warn("{}: it is empty, as its {} tokens do not fill a row of {}", name_, tokens_, *row_length_);
  } else {
    log.info("{}: {} rows of {}; the last {} tokens are left out", name_, tokens_ / *row_length_,
             *row_length_, remainder_.size());
  }
}

Router::Router(const PackOptions& options, Outputs& outputs, std::size_t vocabulary_size, Log& log)
    : options_(options), log_(log) {
  views::TextOutput* per_document =
      options.per_document.empty() ? nullptr : &per_document_.emplace(outputs.open(options.per_document));
  warn_if_misnamed(options.per_document, "jsonl", "name it .jsonl", log);
  main_.emplace(outputs, options.output, vocabulary_size, per_document);
  if (!options.holdout) return;
  TokenOutputOptions other = options.output;
  other.path = options.holdout_output;
  holdout_.emplace(outputs, other, vocabulary_size, per_document);
}

// The hash is of the ids as 32-bit numbers, so a document's side depends on neither its format nor its place.
void Router::add(std::span<const TokenId> ids, std::uint64_t document, bool ends_document) {
  if (!holdout_) return main_->add(ids, document, ends_document);
  if (!hash_) hash_.emplace();
  hash_->append(as_bytes(ids));
  if (!ends_document) return waiting_.append(as_bytes(ids));
  const std::uint64_t content = hash_->value();
  hash_.reset();
  const std::uint64_t hash = stable_hash(as_bytes(std::span(&content, 1)), options_.seed.value_or(0));
  const bool is_held_out = static_cast<double>(hash >> 11) * 0x1p-53 < *options_.holdout;
  Destination& destination = is_held_out ? *holdout_ : *main_;
  waiting_.replay([&](std::string_view bytes) {
    if (!bytes.empty())
      destination.add({reinterpret_cast<const TokenId*>(bytes.data()), bytes.size() / sizeof(TokenId)},
                      document, false);
  });
  waiting_.clear();
  destination.add(ids, document, true);
  ++documents_;
  held_out_ += is_held_out;
}

void Router::finish() {
  main_->finish(log_);
  if (per_document_) per_document_->finish();
  if (!holdout_) return;
  holdout_->finish(log_);
  if (held_out_ == 0 && *options_.holdout > 0) {
    log_.warn("{}: none of the {} documents was held out; raise {}", options_.holdout_output, documents_,
              setting("holdout"));
  } else {
    log_.debug("{} of {} documents were held out", held_out_, documents_);
  }
}

}  // namespace tessera
