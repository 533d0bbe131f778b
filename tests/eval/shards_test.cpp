// The shards of an `eval`, taken in order, give the requests of one run.
#include <cmath>
#include <string>
#include <vector>

#include "eval/evaluator.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace tessera::eval {
namespace {

constexpr std::size_t kVocabulary = 50;

// A hidden state is one number, which depends on every id before it.
class SummingModel : public Model {
 public:
  SummingModel() {
    for (std::size_t id = 0; id < kVocabulary; ++id) head_.push_back(std::sin(static_cast<float>(id)));
  }
  const ModelInfo& info() const override { return info_; }
  MatrixView head() const override { return MatrixView::of(head_.data(), kVocabulary, 1, 1); }
  std::size_t pass_rows(std::size_t) const override { return 2048; }
  void release() override {}
  MatrixView forward(const Batch& batch, ThreadPool&, const PassProgress&) override {
    hidden_.clear();
    std::vector<float> sums;
    for (std::size_t row = 0; row < batch.rows(); ++row)
      sums.push_back((batch.parent(row) == Batch::kRoot ? 0 : sums[batch.parent(row)]) +
                     head_[batch.id(row)]);
    for (const std::uint32_t row : batch.outputs()) hidden_.push_back(sums[row]);
    return MatrixView::of(hidden_.data(), hidden_.size(), 1, 1);
  }

  test::Scratch folder;

 private:
  ModelInfo info_{.vocabulary = kVocabulary, .positions = 8, .default_window = 8, .bos_token = 0};
  Buffer<float> head_;
  Buffer<float> hidden_;
};

}  // namespace

TEST_CASE("shards split documents and windows, and join to one run") {
  auto model = std::make_unique<SummingModel>();
  std::string ids = "1 2 3\n\n";
  for (int i = 0; i < 400; ++i) ids += std::to_string(i * i % kVocabulary) + " ";
  Task task;
  task.input.paths = {model->folder.write("ids.txt", ids + "\n4 5\n")};
  task.input.ids = true;
  if (GENERATE(false, true)) task.stride = 3;
  ThreadPool pool(2);
  Progress silent;
  Evaluator evaluator(std::move(model), {}, Precision::automatic, {pool, silent, Log::silent()});
  const Plan plan = evaluator.plan(task);

  using Seen = std::vector<std::vector<double>>;
  const auto run = [&](Shard shard, Seen& seen) {
    evaluator.evaluate(plan, shard, [&](const ScoredRequest& scored) {
      seen.push_back(
          {static_cast<double>(scored.request.document), scored.request.ends_document ? 1.0 : 0.0});
      for (const TargetScore& score : scored.scores.tokens) seen.back().push_back(score.nll);
    });
  };
  Seen whole;
  run({}, whole);
  REQUIRE(whole.size() > 50);

  const std::uint64_t count = GENERATE(2, 3, 7, 200);
  Seen joined;
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::size_t before = joined.size();
    run({index, count}, joined);
    CHECK(joined.size() - before <= whole.size() / count + 3);
  }
  CHECK(joined == whole);
}

}  // namespace tessera::eval
