#include "eval/baseline/pairing.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "eval/baseline/saved.h"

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

std::unique_ptr<Baseline> open_live(const std::string& name, Precision precision, ModelTokenizer& tokenizer) {
  std::unique_ptr<Model> model = open_model(name, precision);
  // A tokenizer is often named for the model's sake alone, and must not hide that the baseline is unrelated.
  if (tokenizer.is_named()) require_same_tokens(model->info(), tokenizer);
  TokenizerOptions options = tokenizer.options();
  options.name = tokenizer.is_named() ? "" : own_tokenizer(model->info());
  if (options.name.empty()) {
    const Vocabulary shared = tokenizer.get() != nullptr ? tokenizer.vocabulary().copy()
                                                         : nameless_vocabulary(model->info().vocabulary);
    return make_live_baseline(std::move(model), shared, {});
  }
  std::unique_ptr<Tokenizer> own = load_tokenizer(options);
  auto baseline = make_live_baseline(std::move(model), own->vocabulary(), files_of_tokenizer(options.name));
  tokenizer.check_against(std::move(own), name);
  return baseline;
}

}  // namespace

Pairing::Pairing(const Model& model, ModelTokenizer& tokenizer, const std::string& name, Precision precision,
                 Log& log)
    : baseline_(is_saved_baseline(name) ? open_saved_baseline(name) : open_live(name, precision, tokenizer)) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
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

void Pairing::check(const Request& request, const Plan& plan) const {
  const Profile& theirs = baseline_->profile();
  if (theirs.adds_bos != plan.vocabulary().adds_bos && depends_on_added_bos(request, plan)) {
    fail("{}: only the {}'s tokenizer puts BOS before a text; name one tokenizer for both with {}",
         theirs.path, theirs.adds_bos ? "baseline" : "model", setting("tokenizer"));
  }
  for (const Sequence& sequence : request.sequences) {
    if (sequence.has_added_bos && !plan.task().bos_id && theirs.bos && theirs.bos != sequence.ids[0]) {
      fail("{}: the baseline's BOS token is {}, and the model's {}; give both the same, as with {}",
           theirs.path, *theirs.bos, sequence.ids[0], setting("bos_id", std::to_string(*theirs.bos)));
    }
    if (const TokenId id = std::ranges::max(sequence.ids); id >= entries_) {
      fail("{}: the baseline and the model share {} tokens, and document {} needs the id {}; {}", theirs.path,
           entries_, request.document, id,
           sequence.has_added_bos && id == sequence.ids[0] ? "name another with " + setting("bos_id")
                                                           : "remove that token");
    }
  }
}

}  // namespace tessera::eval
