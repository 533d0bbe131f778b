// What generation and batching put around a sequence, and which is no part of it.
#pragma once

#include <optional>

#include "commands/compare/sequence_metrics.h"

namespace tessera {

// Drops -100, `pad_id` and the tokenizer's pad token from the end of each sequence, and whatever fills it up
// after EOS. The tokenizer's pad token goes from its start too.
void drop_padding(Sequences& sequences, std::optional<TokenId> pad_id, const Vocabulary& vocabulary);

// Drops a decoder's start token, which is a special token that begins every prediction and no target, and an
// EOS that ends no target.
void drop_generation_marks(Sequences& predictions, const Sequences& targets, const Vocabulary& vocabulary);

// Drops -100 and special tokens, except the unknown token, which stands for text.
void drop_special(Sequences& sequences, const Vocabulary& vocabulary);

}  // namespace tessera
