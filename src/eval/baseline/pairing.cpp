#include "eval/baseline/pairing.h"

#include <algorithm>

#include "base/error.h"

namespace tessera::eval {
namespace {

// The rows of a head that are not padding.
std::size_t real_entries(const Profile& profile) {
  return std::min(profile.head.rows, profile.token_hashes.size());
}

// The first id that stands for other text in the two.
std::optional<TokenId> first_other_token(const Profile& a, const Profile& b) {
  for (TokenId id = 0; id < std::min(real_entries(a), real_entries(b)); ++id) {
    const std::uint32_t one = a.token_hashes[id];
    const std::uint32_t other = b.token_hashes[id];
    if (one != other && one != 0 && other != 0) return id;
  }
  return std::nullopt;
}

// Whether the tokenizer's habit of adding BOS changes which ids the request has.
bool depends_on_added_bos(const Request& request, const Plan& plan) {
  const Task& task = plan.task();
  if (request.protocol != Protocol::documents) return true;
  if (request.sequences.empty() || !request.trained.empty() || task.stride) return false;
  return task.llama_cpp ? !task.bos_id : plan.window_rules() == WindowRules::current;
}

}  // namespace

Profile profile_beside(const Model& other, Role role, ModelTokenizer& tokenizer) {
  if (const Vocabulary* own = tokenizer.share_with(other.info(), role)) return profile_of(other, *own);
  if (tokenizer.get() != nullptr) return profile_of(other, tokenizer.vocabulary());
  return profile_of(other, nameless_vocabulary(other.info().vocabulary));
}

Pairing::Pairing(const Profile& ours, const Profile& theirs, Role role, const Vocabulary& vocabulary,
                 Log& log)
    : role_(role), path_(theirs.path), bos_(theirs.bos), adds_bos_(theirs.adds_bos) {
  if (const std::optional<TokenId> id = first_other_token(ours, theirs)) {
    fail(
        "{}: the {} has another tokenizer, whose token {} is not the {}'s \"{}\"; compare the bits_per_byte "
        "of "
        "two runs instead",
        path_, role.theirs, *id, role.ours, *id < vocabulary.size() ? vocabulary.bytes(*id) : "");
  }
  const auto [fewer, more] = std::minmax({real_entries(ours), real_entries(theirs)});
  entries_ = ours.head.rows == theirs.head.rows ? ours.head.rows : fewer;
  if (role == kBaselineRole && entries_ < more) {
    log.warn("{}: the baseline has {} tokens and {} has {}; both are scored over the first {} alone", path_,
             real_entries(theirs), ours.path, real_entries(ours), entries_);
  }
}

void Pairing::check(const Request& request, const Plan& plan) const {
  if (adds_bos_ != plan.vocabulary().adds_bos && depends_on_added_bos(request, plan)) {
    fail("{}: only the {}'s tokenizer puts BOS before a text; name one tokenizer for both with {}", path_,
         adds_bos_ ? role_.theirs : role_.ours, setting("tokenizer"));
  }
  for (const Sequence& sequence : request.sequences) {
    if (sequence.has_added_bos && !plan.task().bos_id && bos_ && bos_ != sequence.ids[0]) {
      fail("{}: the {}'s BOS token is {}, and the {}'s {}; give both the same, as with {}", path_,
           role_.theirs, *bos_, role_.ours, sequence.ids[0], setting("bos_id", std::to_string(*bos_)));
    }
    if (const TokenId id = std::ranges::max(sequence.ids); id >= entries_) {
      fail("{}: the {} and the {} share {} tokens, and document {} needs the id {}; {}", path_, role_.theirs,
           role_.ours, entries_, request.document, id,
           sequence.has_added_bos && id == sequence.ids[0] ? "name another with " + setting("bos_id")
                                                           : "remove that token");
    }
  }
}

}  // namespace tessera::eval
