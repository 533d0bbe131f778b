// Counts what one tokenizer makes of a corpus, and what it loses of it.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "corpus/token_batch.h"
#include "tokenize/load.h"
#include "views/stats_view.h"

namespace tessera {

class Tallier {
 public:
  // The number of the group of the document that starts with this fragment of the batch.
  using GroupOf = std::function<std::size_t(const TokenBatch&, std::size_t fragment)>;

  // `group_of` may be empty.
  Tallier(const Vocabulary& vocabulary, const BosEos& bos_eos, std::size_t slots, GroupOf group_of,
          views::TokenizerStats& stats);

  // As the `render` and the `deliver` of a BatchConsumer.
  void measure(const TokenBatch& batch, std::size_t slot);
  void add(const TokenBatch& batch, std::size_t slot);
  void finish();

 private:
  struct Decoded {
    std::uint64_t unknown_tokens = 0;
    std::uint64_t known_bytes = 0;
    bool differs = false;  // from the text
  };

  struct alignas(128) Slot {
    Buffer<char> text;
    std::vector<Decoded> fragments;
  };

  Decoded decode(std::span<const TokenId> ids, const Fragment& fragment, Buffer<char>& text) const;
  void end_document(views::Tally& tally) const;

  const Vocabulary& vocabulary_;
  BosEos bos_eos_;
  GroupOf group_of_;
  views::TokenizerStats& stats_;
  std::vector<Slot> slots_;
  std::vector<std::uint8_t> is_used_;

  // Of the document that is open.
  Totals totals_;
  Decoded decoded_;
  std::size_t group_ = 0;
};

}  // namespace tessera
