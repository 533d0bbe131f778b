#include "commands/stats/tally.h"

#include <algorithm>
#include <utility>

namespace tessera {

Tallier::Tallier(const Vocabulary& vocabulary, const BosEos& bos_eos, std::size_t slots, GroupOf group_of,
                 views::TokenizerStats& stats)
    : vocabulary_(vocabulary),
      bos_eos_(bos_eos),
      group_of_(std::move(group_of)),
      stats_(stats),
      slots_(slots),
      is_used_(vocabulary.size()) {}

Tallier::Decoded Tallier::decode(std::span<const TokenId> ids, const Fragment& fragment,
                                 Buffer<char>& text) const {
  // The BOS and EOS tokens that we added stand for no text. A chat template may have written its own.
  if (fragment.starts_document && !ids.empty() && ids.front() == bos_eos_.bos &&
      !fragment.text.starts_with(vocabulary_.bytes(ids.front())))
    ids = ids.subspan(1);
  if (fragment.ends_document && !ids.empty() && ids.back() == bos_eos_.eos &&
      !fragment.text.ends_with(vocabulary_.bytes(ids.back())))
    ids = ids.first(ids.size() - 1);
  text.clear();
  vocabulary_.decode(ids, text, fragment.starts_document);
  Decoded decoded{.known_bytes = text.size(), .differs = PaddedText(text) != fragment.text};
  if (const std::optional<TokenId> unknown = vocabulary_.unknown) {
    decoded.unknown_tokens = std::ranges::count(ids, *unknown);
    if (decoded.differs)
      decoded.known_bytes -=
          std::min(text.size(), decoded.unknown_tokens * vocabulary_.bytes(*unknown).size());
  }
  return decoded;
}

void Tallier::measure(const TokenBatch& batch, std::size_t slot) {
  Slot& own = slots_[slot];
  own.fragments.clear();
  for (const Fragment& fragment : batch.fragments)
    own.fragments.push_back(decode(batch.ids_of(fragment), fragment, own.text));
}

void Tallier::end_document(views::Tally& tally) const {
  tally.tokens += totals_.tokens;
  tally.untrained_tokens += totals_.untrained_tokens;
  tally.bytes += totals_.bytes;
  tally.lost_bytes += totals_.bytes - std::min(totals_.bytes, decoded_.known_bytes);
  tally.is_lossy |= decoded_.differs;
  tally.unknown_tokens += decoded_.unknown_tokens;
  ++tally.documents;
  ++tally.lengths[totals_.tokens];
}

void Tallier::add(const TokenBatch& batch, std::size_t slot) {
  std::uint8_t* const is_used = is_used_.data();
  for (const TokenId id : batch.ids) is_used[id] = 1;
  for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
    const Fragment& fragment = batch.fragments[i];
    const Decoded& decoded = slots_[slot].fragments[i];
    if (fragment.starts_document && group_of_) group_ = group_of_(batch, i);
    totals_.add(batch, fragment);
    decoded_ = {decoded_.unknown_tokens + decoded.unknown_tokens, decoded_.known_bytes + decoded.known_bytes,
                decoded_.differs || decoded.differs};
    if (!fragment.ends_document) continue;
    stats_.has_labels |= totals_.has_labels;
    end_document(stats_.all);
    if (group_of_) {
      stats_.groups.resize(std::max(stats_.groups.size(), group_ + 1));
      end_document(stats_.groups[group_]);
    }
    totals_ = {};
    decoded_ = {};
  }
}

void Tallier::finish() { stats_.distinct_tokens = std::ranges::count(is_used_, 1); }

}  // namespace tessera
