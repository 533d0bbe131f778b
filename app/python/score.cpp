#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "arguments.h"
#include "base/error.h"
#include "commands/scoring_outputs.h"
#include "in_memory/array_scores.h"

namespace tessera::python {
namespace {

ElementType element_type_named(std::string_view name) {
  for (auto type = ElementType::f32; !is_quantized(type); type = ElementType(static_cast<int>(type) + 1)) {
    if (name_of(type) == name) return type;
  }
  fail("no type of number is called {}", name);
}

// From the pair that tessera/_arrays.py makes: a NumPy array, and the name of the type that its bits have.
std::optional<Tensor> tensor_of(const Keywords& keywords, const char* name) {
  if (keywords.get(name).is_none()) return std::nullopt;
  const auto [array, type] = nb::cast<std::pair<nb::ndarray<nb::ro>, std::string>>(keywords.get(name));
  Tensor tensor{.place = name,
                .type = element_type_named(type),
                .shape = Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                .data = static_cast<const char*>(array.data())};
  if (array.size() != 0) tensor.strides.assign(array.stride_ptr(), array.stride_ptr() + array.ndim());
  return tensor;
}

ScoreSettings settings_of(const Keywords& keywords) {
  return {.precision = keywords.precision(),
          .shift = keywords.flag("shift"),
          .ignore_index = keywords.whole("ignore_index", INT64_MIN).value_or(ScoreSettings().ignore_index),
          .vocab_size = keywords.whole("vocab_size", 1),
          .logit_scale = keywords.real("logit_scale").value_or(1),
          .softcap = keywords.real("softcap"),
          .loss = {.z_loss = keywords.real("z_loss").value_or(0),
                   .label_smoothing = keywords.real("label_smoothing").value_or(0)},
          .token_tile = static_cast<std::uint64_t>(keywords.whole("token_tile", 1).value_or(0)),
          .vocab_tile = static_cast<std::uint64_t>(keywords.whole("vocab_tile", 1).value_or(0))};
}

// `arguments` keeps the arrays alive.
auto score(const nb::dict& arguments) {
  const Keywords keywords(arguments);
  const ScoreSettings settings = settings_of(keywords);
  const OutputHead head{tensor_of(keywords, "weights"), tensor_of(keywords, "bias")};
  ScoreBatch batch{tensor_of(keywords, head.weights ? "hidden" : "logits").value(),
                   tensor_of(keywords, "targets").value()};
  if (const auto mask = tensor_of(keywords, "mask")) batch.masks.push_back({*mask, false});
  if (const auto mask = tensor_of(keywords, "attention_mask")) batch.masks.push_back({*mask, true});

  const std::size_t threads = keywords.threads();
  Warnings warnings;
  ArrayScores scores = call_engine(warnings, [&](Progress& progress) {
    ThreadPool pool(threads);
    return score_arrays(batch, head, settings, {pool, progress, warnings});
  });
  return std::pair(dict_of(fields_of(scores.totals)), array_of<float>(std::move(scores.nll)));
}

}  // namespace

void bind_score(nb::module_& module) { module.def("score", &score); }

}  // namespace tessera::python
