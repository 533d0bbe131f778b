#include "eval/baseline/baseline.h"

#include <utility>

#include "base/error.h"
#include "base/hash.h"

namespace tessera::eval {
namespace {

class LiveBaseline final : public Baseline {
 public:
  LiveBaseline(std::shared_ptr<Model> model, Profile profile, std::vector<std::string> tokenizer_files)
      : model_(std::move(model)), profile_(std::move(profile)), files_(std::move(tokenizer_files)) {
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
    batch_ = model_->make_batch();
  }

  void add(const Sequence& sequence, std::uint64_t /*document*/) override {
    batch_.add(sequence.inputs(), sequence.predicting());
  }

  MatrixView take_states(ThreadPool& pool, const PassProgress& progress) override {
    return model_->forward(std::exchange(batch_, model_->make_batch()), pool, progress);
  }

 private:
  std::shared_ptr<Model> model_;
  Profile profile_;
  std::vector<std::string> files_;
  Batch batch_ = model_->make_batch();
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
      // In a model's layers, the two differ at most in the rounding of f32, as two CPUs may.
      .precision = static_cast<std::uint64_t>(precision == Precision::automatic ? Precision::f32 : precision),
      .bos_id = task.bos_id ? *task.bos_id + 1 : 0};
}

std::unique_ptr<Baseline> make_live_baseline(std::shared_ptr<Model> model, Profile profile,
                                             std::vector<std::string> tokenizer_files) {
  return std::make_unique<LiveBaseline>(std::move(model), std::move(profile), std::move(tokenizer_files));
}

}  // namespace tessera::eval
