#include "eval/parts.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/parse_number.h"
#include "model/checkpoint.h"
#include "model/decoder.h"
#include "model/graft.h"

namespace tessera::eval {
namespace {

constexpr std::size_t kHeadStage = SIZE_MAX;

// "blk.3.ffn_down" is of the kind "ffn_down" in layer 3.
struct TensorName {
  explicit TensorName(std::string_view name) : kind(name) {
    constexpr std::string_view kLayers = "blk.";
    if (!name.starts_with(kLayers)) return;
    name.remove_prefix(kLayers.size());
    layer = parse_number<std::size_t>(name.substr(0, name.find('.')));
    kind = name.substr(name.find('.') + 1);
  }

  // Any other tensor outside the layers may be read from the start.
  std::size_t first_stage() const {
    return layer ? *layer + 1 : kind == "output" || kind == "output_norm" ? kHeadStage : 0;
  }

  std::optional<std::size_t> layer;
  std::string kind;
};

// A GGUF file may fuse two kinds in one tensor, or keep one in two.
std::string pattern_of_kind(std::string_view kind) {
  if (kind == "ffn_gate_exps") return "ffn_gate_(up_)?exps";
  if (kind == "ffn_up_exps") return "ffn_(gate_)?up_exps";
  if (kind == "attn_qkv") return "attn_qkv(_gate)?";
  if (kind == "attn_gate") return "attn_(qkv_)?gate";
  if (kind == "attn_kv_b") return "attn_(kv|k|v)_b";
  if (kind == "ssm_alpha") return "ssm_(alpha|ba|beta_alpha)";
  if (kind == "ssm_beta") return "ssm_(beta|ba|beta_alpha)";
  if (kind == "ssm_in") return "(ssm_in|attn_qkv|attn_gate)";
  std::string pattern;
  for (const char letter : kind) pattern.append(letter == '.' ? "\\" : "") += letter;
  return pattern;
}

Part part_holding(const std::string& tensor, Division division) {
  const TensorName name(tensor);
  const std::string kind = pattern_of_kind(name.kind);
  if (!name.layer) return {tensor, fmt::format(R"(^{}\.)", kind)};
  if (division == Division::kind) return {name.kind, fmt::format(R"(^blk\.\d+\.{}\.)", kind)};
  const std::string layer = fmt::format(R"(^blk\.{}\.)", *name.layer);
  if (division == Division::layer) return {fmt::format("blk.{}", *name.layer), layer};
  return {tensor, fmt::format(R"({}{}\.)", layer, kind)};
}

}  // namespace

Parts::Parts(const std::string& baseline, const std::string& baseline_base, const std::string& model,
             const std::string& base, Division division, Precision precision)
    : graft_(std::make_unique<Graft>(open_checkpoint(baseline, baseline_base), open_checkpoint(model, base))),
      precision_(precision) {
  std::vector<Graft::Part> tensors = graft_->parts();
  std::ranges::stable_sort(tensors, {},
                           [](const Graft::Part& tensor) { return TensorName(tensor.name).first_stage(); });
  std::map<std::string, std::size_t> by_pattern;
  for (const Graft::Part& tensor : tensors) {
    Part holder = part_holding(tensor.name, division);
    const auto [found, is_new] = by_pattern.emplace(holder.pattern, parts_.size());
    if (is_new) parts_.push_back(std::move(holder));
    const std::size_t index = found->second;
    Part& part = parts_[index];
    part.bytes += tensor.bytes;
    part.baseline_bytes += tensor.baseline_bytes;
    if (!tensor.differs) continue;
    if (!std::exchange(part.differs, true)) runs_.push_back({index, TensorName(tensor.name).first_stage()});
    std::ranges::find(runs_, index, &Run::part)->tensors.push_back(tensor.name);
  }
}

Parts::~Parts() = default;

// The baseline's own pass stops before each layer in which a part begins, and the part goes on from a fork.
void Parts::run(const Batch& batch, ThreadPool& pool, const std::function<void()>& before_task,
                const Take& take) const {
  const auto with = [&](const std::vector<std::string>& tensors) {
    const auto is_chosen = [&](std::string_view name) { return std::ranges::count(tensors, name) != 0; };
    return open_decoder(graft_->with(is_chosen), precision_);
  };
  const std::unique_ptr<Decoder> baseline = with({});
  Workspace workspace(pool, baseline->backend(), before_task);
  const auto advance_to = [&](std::size_t layer, Decoder& decoder, Pass& pass) {
    while (pass.next_layer() < std::min(layer, decoder.layers())) decoder.advance(pass, workspace);
  };

  Pass trunk = baseline->start(batch, workspace);
  for (const Run& run : runs_) {
    if (run.first_stage != 0) advance_to(run.first_stage - 1, *baseline, trunk);
    const std::unique_ptr<Decoder> grafted = with(run.tensors);
    Pass pass = run.first_stage == 0 ? grafted->start(batch, workspace) : trunk.fork();
    advance_to(grafted->layers(), *grafted, pass);
    take(run.part, *grafted, grafted->finish(pass, workspace));
  }
}

}  // namespace tessera::eval
