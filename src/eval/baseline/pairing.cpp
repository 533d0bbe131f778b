#include "eval/baseline/pairing.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tessera::eval {
namespace {

// The rows of a head that are not padding.
std::size_t real_entries(const Profile& profile) {
  return std::min(profile.head.rows, profile.token_hashes.size());
}

}  // namespace

std::optional<TokenId> first_other_token(const Profile& a, const Profile& b) {
  for (TokenId id = 0; id < std::min(real_entries(a), real_entries(b)); ++id) {
    const std::uint32_t one = a.token_hashes[id];
    const std::uint32_t other = b.token_hashes[id];
    if (one != other && one != 0 && other != 0) return id;
  }
  return std::nullopt;
}

Pairing::Pairing(const Model& model, const Vocabulary& vocabulary, std::unique_ptr<Baseline> baseline,
                 Log& log)
    : baseline_(std::move(baseline)), log_(log), model_adds_bos_(vocabulary.adds_bos) {
  const Profile ours = profile_of(model, vocabulary);
  const Profile& theirs = baseline_->profile();
  const auto [fewer, more] = std::minmax({real_entries(ours), real_entries(theirs)});
  if (const std::optional<TokenId> id = first_other_token(ours, theirs)) {
    fail(
        "{}: the baseline has another tokenizer, whose token {} is not the model's \"{}\"; compare the "
        "bits_per_byte of two runs instead",
        theirs.path, *id, vocabulary.bytes(*id));
  }

  entries_ = ours.head.rows == theirs.head.rows ? ours.head.rows : fewer;
  if (entries_ < more) {
    log.warn("{}: the baseline has {} tokens and the model {}; both are scored over the first {} alone",
             theirs.path, real_entries(theirs), real_entries(ours), entries_);
  }
}

void Pairing::check(const Request& request, const Task& task) {
  const Profile& theirs = baseline_->profile();
  const bool tokenizer_decides_bos =
      request.protocol != Protocol::documents || (task.llama_cpp && !task.bos_id);
  if (tokenizer_decides_bos && theirs.adds_bos != model_adds_bos_) {
    fail("{}: only the {}'s tokenizer puts BOS before a text; name one tokenizer for both with {}",
         theirs.path, model_adds_bos_ ? "model" : "baseline", setting("tokenizer"));
  }
  for (const Sequence& sequence : request.sequences) {
    const TokenId id = std::ranges::max(std::span(sequence.ids).subspan(sequence.has_added_bos ? 1 : 0));
    if (id >= entries_) {
      fail(
          "{}: the baseline and the model share {} tokens, and document {} needs the id {}; remove that "
          "token",
          theirs.path, entries_, request.document, id);
    }
    const bool bos_differs =
        sequence.has_added_bos && !task.bos_id && theirs.bos && theirs.bos != sequence.ids[0];
    if (bos_differs && !std::exchange(has_told_of_bos_, true)) {
      log_.warn(
          "the model begins with its BOS token {}, and the baseline with its own, {}; to give both the same, "
          "add {}",
          sequence.ids[0], *theirs.bos, setting("bos_id", std::to_string(*theirs.bos)));
    }
  }
}

}  // namespace tessera::eval
