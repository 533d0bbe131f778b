#include "eval/baseline/baseline.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/hash.h"

namespace tessera::eval {
namespace {

class LiveBaseline final : public Baseline {
 public:
  LiveBaseline(std::unique_ptr<Model> model, const Vocabulary& vocabulary,
               std::vector<std::string> tokenizer_files)
      : model_(std::move(model)),
        profile_(profile_of(*model_, vocabulary)),
        files_(std::move(tokenizer_files)) {
    files_.insert(files_.end(), model_->info().files.begin(), model_->info().files.end());
    files_.insert(files_.end(), model_->info().indexes.begin(), model_->info().indexes.end());
  }

  const Profile& profile() const override { return profile_; }
  std::vector<std::string> files() const override { return files_; }

  void start(const RunOptions& options) override {
    const std::size_t positions = model_->info().positions;
    if (options.window > positions) {
      fail_usage("{}: the baseline has {} positions, and the window is {}; give {}", profile_.path, positions,
                 options.window, setting("window", std::to_string(positions)));
    }
    own_bos_ = options.bos_id == 0 ? profile_.bos : std::nullopt;
    batch_ = {};
  }

  void add(const Sequence& sequence, std::uint64_t document) override {
    std::vector<TokenId> ids(sequence.inputs().begin(), sequence.inputs().end());
    if (sequence.has_added_bos && own_bos_) ids[0] = *own_bos_;
    if (const TokenId id = std::ranges::max(ids); id >= profile_.head.rows) {
      fail("{}: the baseline has only {} tokens, and document {} needs the id {}; name another with {}",
           profile_.path, profile_.head.rows, document, id, setting("bos_id"));
    }
    batch_.add(ids, sequence.predicting());
  }

  MatrixView take_states(ThreadPool& pool) override {
    return model_->forward(std::exchange(batch_, {}), pool);
  }

 private:
  std::unique_ptr<Model> model_;
  Profile profile_;
  std::vector<std::string> files_;
  std::optional<TokenId> own_bos_;
  Batch batch_;
};

class AgreeingEncoder final : public Encoder {
 public:
  AgreeingEncoder(const Tokenizer& model, const Tokenizer& baseline, std::string_view name)
      : model_(model.make_encoder()), baseline_(baseline.make_encoder()), name_(name) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart first) override {
    const std::size_t start = ids.size();
    theirs_.clear();
    baseline_->encode_each(texts, theirs_, nullptr, ends, first);
    model_->encode_each(texts, ids, spans, ends, first);
    if (std::equal(ids.begin() + start, ids.end(), theirs_.begin(), theirs_.end())) return;
    fail(
        "{}: the baseline's tokenizer gives this text other ids than the model's; name one for both with {}, "
        "or "
        "compare the bits_per_byte of two runs",
        name_, setting("tokenizer"));
  }

 private:
  std::unique_ptr<Encoder> model_;
  std::unique_ptr<Encoder> baseline_;
  std::string_view name_;
  Buffer<TokenId> theirs_;
};

class AgreeingTokenizer final : public Tokenizer {
 public:
  AgreeingTokenizer(const Tokenizer& model, std::unique_ptr<Tokenizer> baseline, std::string name)
      : model_(model), baseline_(std::move(baseline)), name_(std::move(name)) {}

  const Vocabulary& vocabulary() const override { return model_.vocabulary(); }
  std::size_t last_cut(std::string_view window) const override { return model_.last_cut(window); }
  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<AgreeingEncoder>(model_, *baseline_, name_);
  }

 private:
  const Tokenizer& model_;
  std::unique_ptr<Tokenizer> baseline_;
  std::string name_;
};

}  // namespace

Profile profile_of(const Model& model, const Vocabulary& vocabulary) {
  const ModelInfo& info = model.info();
  Profile profile{info.path, model.head(), info.logit_softcap, usual_bos(info, vocabulary),
                  vocabulary.adds_bos};
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const bool is_text = vocabulary.kind(id) == TokenKind::text;
    profile.token_hashes.push_back(is_text ? static_cast<std::uint32_t>(stable_hash(vocabulary.bytes(id))) | 1
                                           : 0);
  }
  return profile;
}

RunOptions run_options_of(const Plan& plan, Precision precision) {
  const Task& task = plan.task();
  return {
      .window = plan.window(),
      .stride = task.stride.value_or(0),
      .last_word = task.last_word ? 1U : 0U,
      .llama_cpp = task.llama_cpp ? 1U : 0U,
      .choice_delimiter = stable_hash(task.choice_delimiter),
      // In a model's layers, the two mean the same.
      .precision = static_cast<std::uint64_t>(precision == Precision::automatic ? Precision::f32 : precision),
      .bos_id = task.bos_id ? *task.bos_id + 1 : 0};
}

std::unique_ptr<Baseline> make_live_baseline(std::unique_ptr<Model> model, const Vocabulary& vocabulary,
                                             std::vector<std::string> tokenizer_files) {
  return std::make_unique<LiveBaseline>(std::move(model), vocabulary, std::move(tokenizer_files));
}

std::unique_ptr<Tokenizer> make_agreeing_tokenizer(const Tokenizer& model,
                                                   std::unique_ptr<Tokenizer> baseline, std::string name) {
  return std::make_unique<AgreeingTokenizer>(model, std::move(baseline), std::move(name));
}

}  // namespace tessera::eval
