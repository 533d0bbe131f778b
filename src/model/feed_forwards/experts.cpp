// A mixture of experts. All of a pass's tokens are gathered by expert, so that each expert is a few large
// matrix products. A token's experts are added up in the order of their numbers, whatever else is in the
// pass.
#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "model/feed_forwards/dense.h"
#include "model/feed_forwards/router.h"

namespace tessera {
namespace {

// One module of each expert, from the tensors NAME and NAME_bias.
class Stack {
 public:
  Stack(const Modules& modules, const std::string& name, std::size_t count, const Linear::Options& options)
      : options_(options),
        inputs_first_(modules.style.inputs_first),
        matrices_(modules.weights.take(modules.prefix + name,
                                       inputs_first_ ? Shape{count, options.inputs, options.outputs}
                                                     : Shape{count, options.outputs, options.inputs})),
        count_(count),
        update_(modules.weights.take_update(modules.prefix + name, options.inputs, options.outputs)) {
    if (options.has_bias) biases_ = modules.values(name + "_bias", {count, options.outputs});
  }

  const Linear& open(std::size_t i, ModuleStore& store) const {
    const auto [inputs, outputs, has_bias, activation, in_f32] = options_;
    return store.linears.emplace_back(
        inputs_first_ ? matrices_.rows(i * inputs, inputs).transposed()
                      : matrices_.rows(i * outputs, outputs),
        has_bias ? Buffer<float>(std::span(biases_).subspan(i * outputs, outputs)) : Buffer<float>(),
        activation, update_ ? std::optional(update_->of_expert(i, count_)) : std::nullopt);
  }

 private:
  Linear::Options options_;
  bool inputs_first_;
  WeightMatrix matrices_;
  std::size_t count_;
  std::optional<LowRank> update_;
  Buffer<float> biases_;
};

// Each expert's linears are opened together, since a pass uses them together.
std::vector<Dense> open_experts(const ExpertsSpec& spec, const Modules& layer) {
  std::vector<Dense> experts;
  DenseSpec each = spec.expert;
  Modules stacks = layer.within(each.module);
  if (!stacks.has("down_proj") && !stacks.has("gate_up_proj") && !stacks.has("up_proj")) {
    for (std::size_t i = 0; i < spec.count; ++i) {
      each.module = fmt::format("{}.{}", spec.expert.module, i);
      experts.emplace_back(each, layer);
    }
    return experts;
  }

  const bool is_fused = each.gated && !stacks.has("gate_proj") && !stacks.has("up_proj");
  stacks.style.inputs_first =
      is_fused &&
      has_inputs_first(spec, layer.width, stacks.weights.peek(stacks.prefix + "gate_up_proj").matrix(),
                       stacks.weights.peek(stacks.prefix + "down_proj").matrix());
  std::vector<Stack> in;
  const Linear::Options options{layer.width, (is_fused ? 2 : 1) * each.width, each.bias,
                                each.gated ? Activation::none : each.activation};
  if (each.gated) in.emplace_back(stacks, is_fused ? "gate_up_proj" : "gate_proj", spec.count, options);
  if (!each.gated || !is_fused) in.emplace_back(stacks, "up_proj", spec.count, options);
  const Stack out(stacks, "down_proj", spec.count, {each.width, layer.width, each.bias});
  for (std::size_t i = 0; i < spec.count; ++i) {
    Linears own;
    for (const Stack& stack : in) own.parts.push_back(&stack.open(i, layer.store));
    experts.emplace_back(each, own, out.open(i, layer.store), is_fused && spec.interleaved);
  }
  return experts;
}

class Experts final : public FeedForward {
 public:
  Experts(const ExpertsSpec& spec, const Modules& layer)
      : active_(spec.active),
        router_(spec, layer),
        pager_(layer.store.pager),
        first_place_(layer.place()),
        experts_(open_experts(spec, layer)),
        linears_each_((layer.place() - first_place_) / spec.count),
        around_experts_(spec.around_experts, layer),
        around_shared_(spec.around_shared, layer) {
    if (spec.shared) shared_.emplace(*spec.shared, layer);
    if (!spec.shared_gate.empty())
      shared_gate_ = &layer.linear(spec.shared_gate, {layer.width, 1, false, Activation::sigmoid});
  }

  void apply(const Step& step) const override {
    const Rows x = step.pass.x();
    const Rows inputs = step.allocate(x.width);
    const Rows sums = step.allocate(x.width);
    std::vector<Route> routes(x.count * active_);
    step.for_each_block([&](const Block& block) {
      copy_rows(step.input(block), block.of(inputs));
      router_.route(block, block.of(inputs), routes);
      clear_rows(block.of(sums));
    });
    std::ranges::stable_sort(routes, {}, &Route::expert);

    // Routes go in waves, which bound the memory of the results that wait to be added, and of the
    // weights in use.
    constexpr std::size_t kMinWave = 4096;
    const Rows results =
        step.workspace.allocate(std::min(routes.size(), std::max(x.count, kMinWave)), x.width);
    for (std::span<const Route> rest = routes; !rest.empty();) {
      const std::span<const Route> wave = next_wave(rest, results.count);
      rest = rest.subspan(wave.size());
      pager_.turn_to(place_of(wave[0].expert));
      run_experts(wave, inputs, results, step.workspace);
      step.for_each_block([&](const Block& block) {
        for (std::size_t i = 0; i < wave.size(); ++i) {
          if (wave[i].row - block.first < block.count) add_to(sums.row(wave[i].row), results[i], cpu_level());
        }
      });
    }

    pager_.turn_to(place_of(experts_.size()));
    step.for_each_block([&](const Block& block) {
      const Rows total = block.of(results);
      clear_rows(total);
      around_experts_.add(block.of(sums), total);
      if (shared_) add_shared(*shared_, block.of(inputs), total, block.scratch);
      step.residual.add(total, block.of(x));
    });
  }

 private:
  std::size_t place_of(std::size_t expert) const { return first_place_ + expert * linears_each_; }

  // The routes of the first expert, and of as many more as the results and the pager have room for.
  std::span<const Route> next_wave(std::span<const Route> routes, std::size_t most) const {
    const std::size_t first = routes[0].expert;
    const std::size_t cut = routes.size() > most ? routes[most].expert : experts_.size();
    const auto joins = [&](const Route& route) {
      return route.expert == first ||
             (route.expert < cut && pager_.has_room(place_of(first), place_of(route.expert + 1)));
    };
    routes = part_of(routes, 0, most);
    return {routes.begin(), std::ranges::partition_point(routes, joins)};
  }

  // Gives each route a row of `results`.
  void run_experts(std::span<const Route> routes, Rows inputs, Rows results, Workspace& workspace) const {
    std::vector<std::span<const Route>> tasks;
    for (auto begin = routes.begin(); begin != routes.end();) {
      const std::span own(begin, std::ranges::upper_bound(routes, begin->expert, {}, &Route::expert));
      const std::size_t size = workspace.task_rows(own.size(), routes.size());
      for (std::size_t first = 0; first < own.size(); first += size)
        tasks.push_back(part_of(own, first, size));
      begin += static_cast<std::ptrdiff_t>(own.size());
    }
    std::ranges::sort(tasks, std::greater(), &std::span<const Route>::size);
    workspace.for_each(tasks.size(), [&](std::size_t index, Scratch& scratch) {
      const std::span<const Route> own = tasks[index];
      const Dense& expert = experts_[own[0].expert];
      const Rows rows = results.range(static_cast<std::size_t>(own.data() - routes.data()), own.size());
      for (std::size_t i = 0; i < own.size(); ++i) std::ranges::copy(inputs.row(own[i].row), rows[i]);
      expert.output().apply(expert.hidden(around_experts_.read(rows, scratch), scratch), rows, scratch);
      for (std::size_t i = 0; i < own.size(); ++i) scale_rows(rows.range(i, 1), own[i].weight);
    });
  }

  void add_shared(const Dense& shared, Rows in, Rows total, Scratch& scratch) const {
    const Rows own = shared.output().apply(shared.hidden(around_shared_.read(in, scratch), scratch),
                                           scratch.branch, scratch);
    if (shared_gate_ != nullptr) {
      const Rows gates = shared_gate_->apply(in, scratch.wide, scratch);
      for (std::size_t i = 0; i < own.count; ++i) scale_rows(own.range(i, 1), *gates[i]);
    }
    around_shared_.add(own, total);
  }

  std::size_t active_;
  ExpertRouter router_;
  Pager& pager_;
  std::size_t first_place_;
  std::vector<Dense> experts_;
  std::size_t linears_each_;
  Residual around_experts_;
  Residual around_shared_;
  std::optional<Dense> shared_;
  const Linear* shared_gate_ = nullptr;
};

}  // namespace

std::unique_ptr<FeedForward> open_feed_forward(const ExpertsSpec& spec, const Modules& layer) {
  return std::make_unique<Experts>(spec, layer);
}

}  // namespace tessera
