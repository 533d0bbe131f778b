#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "commands/eval/report.h"
#include "in_memory/shared_model.h"

namespace tessera::python {
namespace {

eval::Task task_of(const nb::dict& arguments) {
  const Keywords keywords(arguments);
  return {.bos_id = keywords.whole("bos_id", 0),
          .window = keywords.whole("window", 1),
          .stride = keywords.whole("stride", 1),
          .last_word = keywords.flag("last_word"),
          .llama_cpp = keywords.flag("llama_cpp")};
}

nb::list list_of(std::span<const SequenceScore> scores) {
  nb::list list;
  for (const SequenceScore score : scores)
    list.append(nb::make_tuple(score.log_probability, score.is_greedy));
  return list;
}

class BoundModel {
 public:
  explicit BoundModel(const nb::dict& arguments) {
    const Keywords keywords(arguments);
    const std::string name = keywords.path("model");
    const std::string base = keywords.path("base");
    const TokenizerOptions tokenizer = keywords.tokenizer();
    const Precision precision = keywords.precision();
    const std::size_t threads = keywords.threads();
    model_ = call_engine(warnings_, [&] {
      return std::make_unique<SharedModel>(name, tokenizer, precision, threads, signal_checker(), warnings_,
                                           base);
    });
  }

  std::pair<nb::dict, nb::list> evaluate(const nb::tuple& texts, const nb::dict& arguments) {
    const eval::Task task = task_of(arguments);
    const std::vector<std::string_view> views = utf8_of_each(texts, "texts");
    const TextMetrics result = call_engine(warnings_, [&] { return model_->evaluate(views, task); });
    nb::list documents;
    for (const auto& [metrics, split_join, truncated] : result.documents) {
      nb::dict fields = dict_of(fields_of(metrics, result.protocol));
      if (task.last_word) {
        fields["split_join"] = split_join;
        fields["truncated"] = truncated;
      }
      documents.append(fields);
    }
    return {dict_of(summary_of(result.all, result.protocol, result.window)), documents};
  }

  // Each request is a tuple of two.
  nb::list loglikelihood(const nb::tuple& requests, const nb::dict& arguments) {
    const eval::Task task = task_of(arguments);
    std::vector<ContextAndContinuation> pairs;
    for (const nb::handle request : requests) {
      const auto pair = nb::cast<nb::tuple>(request);
      pairs.push_back(
          {utf8_of(pair[0], "requests", pairs.size()), utf8_of(pair[1], "requests", pairs.size())});
    }
    return list_of(call_engine(warnings_, [&] { return model_->loglikelihood(pairs, task); }));
  }

  nb::list loglikelihood_of_ids(std::vector<std::pair<std::vector<TokenId>, std::size_t>>&& requests) {
    std::vector<EncodedContinuation> sequences;
    sequences.reserve(requests.size());
    for (auto& [ids, scored] : requests) sequences.push_back({std::move(ids), scored});
    return list_of(call_engine(warnings_, [&] { return model_->loglikelihood(std::move(sequences)); }));
  }

  // What lm-evaluation-harness needs to make its own sequences. Planning checks the window and the BOS token.
  nb::dict conventions(const nb::dict& arguments) const {
    const eval::Plan plan = model_->plan(task_of(arguments));
    const Vocabulary& vocabulary = plan.vocabulary();
    const std::string& tokenizer = plan.tokenizer().options().name;
    // The harness never looks at config.json.
    const std::optional<TokenId> prefix = vocabulary.named_bos ? vocabulary.named_bos : vocabulary.eos;
    nb::dict facts;
    facts["tokenizer"] = nb::bytes(tokenizer.c_str());
    facts["positions"] = model_->evaluator().model().positions;
    facts["prefix_id"] = prefix && !plan.task().bos_id ? *prefix : plan.bos_token();
    facts["bos_id"] = vocabulary.adds_bos ? vocabulary.bos : vocabulary.named_bos;
    facts["adds_bos"] = vocabulary.adds_bos;
    return facts;
  }

 private:
  Warnings warnings_;
  std::unique_ptr<SharedModel> model_;
};

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<BoundModel>(module, "Model")
      .def(nb::init<const nb::dict&>())
      .def("evaluate", &BoundModel::evaluate)
      .def("loglikelihood", &BoundModel::loglikelihood)
      .def("loglikelihood_of_ids", &BoundModel::loglikelihood_of_ids)
      .def("conventions", &BoundModel::conventions);
}

}  // namespace tessera::python
