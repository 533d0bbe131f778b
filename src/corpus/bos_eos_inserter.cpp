#include "corpus/bos_eos_inserter.h"

#include <cstring>

namespace tessera {

BosEosInserter::Sides BosEosInserter::sides_of(const TokenBatch& batch, std::size_t i) const {
  const bool is_first = i != 0 || !after_tokens_;
  if (is_first && !settings_.bos_eos_on_empty && own_begin(i) == own_ends_[i]) return {};
  return {is_first && settings_.bos_eos.bos, batch.fragments[i].ends_document && settings_.bos_eos.eos};
}

void BosEosInserter::plan(TokenBatch& batch, const TokenizeSettings& settings, bool after_tokens) {
  settings_ = settings;
  after_tokens_ = after_tokens;
  std::size_t added = 0;
  for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
    const auto [begin, end] = sides_of(batch, i);
    batch.fragments[i].ids_begin = own_begin(i) + added;
    added += (begin ? 1 : 0) + (end ? 1 : 0);
    batch.fragments[i].ids_end = own_ends_[i] + added;
  }
}

// From the back, so that each value moves once, until the rest are in their places.
template <class T, class MakeValue>
void BosEosInserter::insert_among(Buffer<T>& values, const TokenBatch& batch, MakeValue make) const {
  values.resize(batch.fragments.end()[-1].ids_end);
  for (std::size_t i = batch.fragments.size(); i-- != 0 && batch.fragments[i].ids_end != own_ends_[i];) {
    const Fragment& fragment = batch.fragments[i];
    const auto [begin, end] = sides_of(batch, i);
    std::memmove(values.data() + fragment.ids_begin + (begin ? 1 : 0), values.data() + own_begin(i),
                 (own_ends_[i] - own_begin(i)) * sizeof(T));
    if (begin) values[fragment.ids_begin] = make(*settings_.bos_eos.bos, 0);
    if (end) values[fragment.ids_end - 1] = make(*settings_.bos_eos.eos, fragment.text.size());
  }
}

void BosEosInserter::insert(TokenBatch& batch) const {
  if (batch.fragments.empty()) return;
  insert_among(batch.ids, batch, [](TokenId id, std::uint32_t) { return id; });
  if (!settings_.spans) return;
  insert_among(batch.spans, batch, [](TokenId, std::uint32_t offset) { return TextSpan{offset, offset}; });
}

}  // namespace tessera
