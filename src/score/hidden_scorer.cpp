// Chooses the arithmetic for hidden states. Tokens go through the screens, fastest first. Those whose bound a
// screen cannot keep go on to the next, and at last to a plain GEMM.
#include <algorithm>
#include <cmath>

#include "score/logit_source.h"

namespace tessera {
namespace {

// In a smaller head, choosing and refining entries costs more than the screen saves.
constexpr std::size_t kMinScreenedDepth = 128;
constexpr std::size_t kMinScreenedEntries = 8192;

class HiddenScorer final : public Scorer {
 public:
  HiddenScorer(const MatrixView& weights, const MatrixView& bias, const ScorerOptions& options,
               ThreadPool& pool)
      : head_(weights, bias, options.level), options_(options), pool_(pool) {}

  Partials score(const MatrixView& hidden, std::span<const Target> targets) override {
    if (stages_.empty() || hidden.type != planned_for_) plan(hidden.type);
    Partials results = stages_[0].scorer->score(hidden, targets);
    for (const Stage& stage : std::span(stages_).subspan(1)) {
      std::vector<std::size_t> places;
      std::vector<Target> unsure;
      for (std::size_t i = 0; i < targets.size(); ++i) {
        if (!std::isnan(results.tokens[i].sum_exp)) continue;
        places.push_back(i);
        unsure.push_back(targets[i]);
      }
      if (unsure.empty()) break;
      options_.log->debug("{} of {} tokens are scored again with {}", unsure.size(), targets.size(),
                          stage.name);
      const Partials again = stage.scorer->score(hidden, unsure);
      for (std::size_t i = 0; i < places.size(); ++i) {
        results.tokens[places[i]] = again.tokens[i];
        std::ranges::copy(again.top(i), results.top(places[i]).begin());
      }
    }
    return results;
  }

 private:
  struct Stage {
    std::string_view name;
    std::unique_ptr<Scorer> scorer;
  };

  void plan(ElementType hidden_type) {
    planned_for_ = hidden_type;
    stages_.clear();
    const bool all_bf16 = hidden_type == ElementType::bf16 && head_.weights.type == ElementType::bf16;
    // Winograd's integers outrun the bf16 products of the CPUs that have both.
    const bool screen_wins =
        !screens().empty() && backend(Precision::i16).traits().use == MatmulBackend::Use::with_spare_adders;
    const bool in_bf16 =
        options_.precision == Precision::bf16 ||
        (options_.precision == Precision::automatic && all_bf16 && has_bf16_products() && !screen_wins);
    if (!in_bf16) {
      for (const MatmulBackend* screen : screens()) add_stage(make_screened_logits, *screen);
    }
    add_stage(make_hidden_logits, backend(in_bf16 ? Precision::bf16 : Precision::f32));
    options_.log->debug("logits come from the matmul back end {}", stages_[0].name);
  }

  std::vector<const MatmulBackend*> screens() const {
    if (!options_.screens.empty()) return options_.screens;
    const MatmulBackend& i16 = backend(Precision::i16);
    if (options_.precision == Precision::i16) return {&i16};
    const std::size_t end_id = std::min(options_.end_id, head_.weights.rows);
    const bool is_large =
        head_.weights.columns >= kMinScreenedDepth && end_id >= options_.first_id + kMinScreenedEntries;
    // AVX-512 without VNNI needs two instructions for twice the products, and so gains nothing.
    const bool is_faster = options_.level == CpuLevel::avx2 || i16.traits().extension != CpuExtension::none;
    if (options_.precision != Precision::automatic || !is_large || !is_faster) return {};
    if (options_.level == CpuLevel::amx && has_bf16_products()) return {&backend(Precision::bf16), &i16};
    return {&i16};
  }

  const MatmulBackend& backend(Precision precision) const {
    return choose_backend(precision, options_.level);
  }
  bool has_bf16_products() const { return backend(Precision::bf16).traits().extension != CpuExtension::none; }

  void add_stage(decltype(make_hidden_logits) make_source, const MatmulBackend& matmul) {
    ScorerOptions options = options_;
    if (!stages_.empty()) options.progress = nullptr;  // the first stage counts every token
    stages_.push_back({matmul.traits().name,
                       make_tiled_scorer(make_source(head_, matmul, options, pool_), options, pool_)});
  }

  Head head_;
  const ScorerOptions options_;
  ThreadPool& pool_;
  ElementType planned_for_{};
  std::vector<Stage> stages_;
};

}  // namespace

std::unique_ptr<Scorer> make_hidden_scorer(const MatrixView& weights, const MatrixView& bias,
                                           const ScorerOptions& options, ThreadPool& pool) {
  return std::make_unique<HiddenScorer>(weights, bias, options, pool);
}

}  // namespace tessera
