// The unit in which token ids travel, whether they come from text or from a token file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "base/pipeline.h"
#include "tokenize/tokenizer.h"

namespace tessera {

// A document, or a part of a long one. Parts meet between characters, and may be empty.
struct Fragment {
  std::string_view text;  // what was tokenized; empty if the ids come from a token file
  std::size_t ids_begin = 0;
  std::size_t ids_end = 0;
  std::uint64_t document = 0;     // from 0, across files
  std::uint64_t first_index = 0;  // tokens of the document before this fragment
  std::uint64_t first_byte = 0;   // bytes of `text` in the document before this fragment
  std::uint32_t file = 0;
  bool starts_document = true;
  bool ends_document = true;
  bool follows_text = false;  // from a token file: an earlier fragment began the document's text
  bool has_labels = false;    // the same for all fragments of a document
};

// Only the first fragment can continue a document, and only the last can leave one open.
struct TokenBatch {
  Buffer<Fragment> fragments;
  Buffer<TokenId> ids;

  // For each id, 1 if it is trained and otherwise 0. Empty if no document of the batch has labels; beside one
  // that has, the ids of the others are all 1.
  Buffer<std::uint8_t> trained;

  // If asked for, one for each id, counted from the start of its fragment's text. Those of BOS and EOS
  // tokens are empty.
  Buffer<TextSpan> spans;

  // If asked for, one for each fragment: its line in a text, and its kept fields, as in DocumentBatch. Lines
  // are known only once the batch is delivered.
  Buffer<std::uint64_t> lines;
  Buffer<std::string_view> kept;
  Buffer<char> kept_text;  // where the fields of a token file lie

  // Only for a writer of packed rows, each of which is one whole fragment: the lengths of the rows'
  // documents, and for each row where its lengths end. What they leave of a row is padding.
  Buffer<std::uint32_t> seq_lengths;
  Buffer<std::size_t> seq_lengths_ends;

  void clear() {
    const auto clear_all = [](auto&... buffers) { (buffers.clear(), ...); };
    clear_all(fragments, ids, trained, spans, lines, kept, kept_text, seq_lengths, seq_lengths_ends);
  }
  // Gives a mark of 1 to those of the first `count` ids, or of all, that have none yet.
  void mark_trained(std::size_t count = SIZE_MAX) {
    const std::size_t unmarked = std::min(count, ids.size()) - trained.size();
    trained.set_end(std::fill_n(trained.room(unmarked), unmarked, 1));
  }

  std::span<const TokenId> ids_of(const Fragment& fragment) const {
    return {ids.data() + fragment.ids_begin, ids.data() + fragment.ids_end};
  }
  std::span<const std::uint8_t> trained_of(const Fragment& fragment) const {
    if (!fragment.has_labels) return {};
    return {trained.data() + fragment.ids_begin, trained.data() + fragment.ids_end};
  }
  std::span<const TextSpan> spans_of(const Fragment& fragment) const {
    return {spans.data() + fragment.ids_begin, spans.data() + fragment.ids_end};
  }
};

// Fills in the fragments' places, when given every batch in order.
class FragmentCounter {
 public:
  void number(TokenBatch& batch) {
    for (Fragment& fragment : batch.fragments) {
      fragment.document = documents_;
      fragment.first_index = tokens_;
      fragment.first_byte = bytes_;
      documents_ += fragment.ends_document;
      tokens_ = fragment.ends_document ? 0 : tokens_ + (fragment.ids_end - fragment.ids_begin);
      bytes_ = fragment.ends_document ? 0 : bytes_ + fragment.text.size();
    }
  }

  // For whole documents that were not read.
  void pass(std::uint64_t documents) {
    documents_ += documents;
    tokens_ = bytes_ = 0;
  }

  // Of the document that is open.
  std::uint64_t tokens() const { return tokens_; }

 private:
  std::uint64_t documents_ = 0;
  std::uint64_t tokens_ = 0;
  std::uint64_t bytes_ = 0;
};

struct Totals {
  std::uint64_t tokens = 0;  // BOS and EOS tokens too
  std::uint64_t documents = 0;
  std::uint64_t bytes = 0;  // of the documents' text
  std::uint64_t untrained_tokens = 0;
  bool has_labels = false;  // some document has

  void add(const Fragment& fragment) {
    add(Totals{fragment.ids_end - fragment.ids_begin, fragment.ends_document, fragment.text.size()});
  }
  void add(const TokenBatch& batch, const Fragment& fragment) {
    add(fragment);
    for (const std::uint8_t is_trained : batch.trained_of(fragment)) untrained_tokens += is_trained == 0;
    has_labels |= fragment.has_labels;
  }
  void add(const Totals& other) {
    tokens += other.tokens;
    documents += other.documents;
    bytes += other.bytes;
    untrained_tokens += other.untrained_tokens;
    has_labels |= other.has_labels;
  }
};

// What a job does with each batch. `slot` is below pipeline_slots() and is the batch's own from `render` to
// the end of `deliver`, so a vector of that many output buffers needs no lock.
struct BatchConsumer {
  // On all threads at once, in any order. May be left empty.
  std::function<void(const TokenBatch& batch, std::size_t slot)> render;

  // One at a time, in input order. Returning false ends the run, and what follows in the input is no error.
  std::function<bool(const TokenBatch& batch, std::size_t slot)> deliver;
};

}  // namespace tessera
