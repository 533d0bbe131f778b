// What generation and batching put around a sequence, and which is no part of it.
#pragma once

#include "commands/compare/sequence_metrics.h"

namespace tessera {

// Drops -100, `pad_id` and the tokenizer's pad token from the end of each sequence, and whatever fills it up
// after EOS. The tokenizer's pad token goes from its start too. Returns whether EOS itself was a filling.
bool drop_padding(Sequences& sequences, TokenId pad_id, const Vocabulary& vocabulary);

// That is a special token which begins every prediction and no target.
void drop_start_token(Sequences& predictions, const Sequences& targets, const Vocabulary& vocabulary);

// Where EOS pads the predictions, the targets may have lost their own as padding too.
void drop_eos_unless_targets_have_it(Sequences& predictions, const Sequences& targets,
                                     const Vocabulary& vocabulary);

// Drops -100 and special tokens, except the unknown token, which stands for text.
void drop_special(Sequences& sequences, const Vocabulary& vocabulary);

}  // namespace tessera
