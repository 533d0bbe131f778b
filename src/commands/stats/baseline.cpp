#include "commands/stats/baseline.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"

namespace tessera {
namespace {

constexpr TokenId kDocumentEnd = UINT32_MAX;

}  // namespace

void Baseline::record(const TokenBatch& batch) {
  Buffer<TokenId> ids;
  for (const Fragment& fragment : batch.fragments) {
    ids.append(batch.ids_of(fragment));
    if (fragment.ends_document) ids.push_back(kDocumentEnd);
  }
  file_.write_at(size_ * sizeof(TokenId), as_bytes(std::span(ids)));
  size_ += ids.size();
}

TokenId Baseline::id_at(std::uint64_t position) {
  constexpr std::uint64_t kBlockIds = 64 << 10;
  if (position - block_start_ >= block_.size()) {
    if (position >= size_) fail("the input changed between two tokenizers; run again");
    block_start_ = position;
    block_.resize(std::min(kBlockIds, size_ - position));
    file_.read_at(position * sizeof(TokenId),
                  {reinterpret_cast<char*>(block_.data()), block_.size() * sizeof(TokenId)});
  }
  return block_[position - block_start_];
}

void Baseline::compare(const TokenBatch& batch, const Vocabulary& vocabulary, views::TokenizerStats& stats) {
  for (const Fragment& fragment : batch.fragments) {
    if (!has_parted_) follow(fragment, batch.ids_of(fragment), vocabulary, stats.differences);
    if (!fragment.ends_document) continue;
    while (id_at(at_++) != kDocumentEnd) continue;
    document_start_ = at_;
    stats.differing_documents += differs_ || has_parted_;
    differs_ = has_parted_ = false;
  }
}

// Unrelated vocabularies number even the same tokens differently. So that is shown only as long as no token's
// text has differed.
void Baseline::follow(const Fragment& fragment, std::span<const TokenId> rest, const Vocabulary& vocabulary,
                      std::vector<views::Difference>& shown) {
  constexpr std::size_t kMaxDifferences = 3;
  for (; !rest.empty(); rest = rest.subspan(1), ++at_) {
    if (const TokenId theirs = id_at(at_); theirs != rest.front()) {
      if (theirs == kDocumentEnd || vocabulary_.bytes(theirs) != vocabulary.bytes(rest.front())) break;
      differs_ = true;
      if (shown.empty())
        shown.emplace_back(describe(fragment.document, rest, vocabulary)).ids.emplace(theirs, rest.front());
    }
    latest_[at_ % latest_.size()] = rest.front();
  }
  has_parted_ = !rest.empty() || (fragment.ends_document && id_at(at_) != kDocumentEnd);
  if (!has_parted_) return;
  if (!shown.empty() && shown.front().ids) shown.clear();
  if (shown.size() < kMaxDifferences) shown.push_back(describe(fragment.document, rest, vocabulary));
}

views::Difference Baseline::describe(std::uint64_t document, std::span<const TokenId> rest,
                                     const Vocabulary& vocabulary) {
  constexpr std::uint64_t kBefore = 3, kAfter = 8;
  const std::uint64_t index = at_ - document_start_;
  views::Difference difference{document, index, std::min(index, kBefore)};
  for (std::uint64_t at = at_ - difference.equal_tokens; at < at_ + kAfter && id_at(at) != kDocumentEnd;
       ++at) {
    difference.theirs.emplace_back(vocabulary_.bytes(id_at(at)));
    if (at < at_) difference.ours.emplace_back(vocabulary.bytes(latest_[at % latest_.size()]));
  }
  for (const TokenId id : rest.first(std::min<std::uint64_t>(rest.size(), kAfter)))
    difference.ours.emplace_back(vocabulary.bytes(id));
  return difference;
}

}  // namespace tessera
