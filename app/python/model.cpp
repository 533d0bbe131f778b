#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "arguments.h"
#include "commands/eval/report.h"
#include "commands/options/groups.h"
#include "in_memory/shared_model.h"

namespace tessera::python {
namespace {

eval::Task task_of(const nb::list& words) {
  eval::Task task;
  Command command("evaluate", "");
  add_protocol_options(command, task);
  add_conversation_options(command, task.input.chat);
  parse_words(command, words);
  return task;
}

// Ends a run from inside its sink.
class PageIsFull : public std::exception {};

nb::list list_of(std::span<const SequenceScore> scores) {
  nb::list list;
  for (const SequenceScore score : scores)
    list.append(nb::make_tuple(score.log_probability, score.is_greedy));
  return list;
}

class BoundModel {
 public:
  BoundModel(const nb::bytes& name, const nb::bytes& base, const nb::list& words) {
    TokenizerOptions tokenizer;
    Precision precision = Precision::automatic;
    ReportOptions unused;
    Command command("Model", "");
    add_tokenizer_options(command, tokenizer);
    add_scoring_options(command, precision, unused);
    const std::size_t threads = parse_words(command, words).threads;
    const std::string path = name.c_str(), base_path = base.c_str();
    model_ = call_engine(warnings_, [&](Progress&) {
      return std::make_unique<SharedModel>(path, tokenizer, precision, threads, Watcher::of_each_thread(),
                                           warnings_, base_path);
    });
  }

  // Takes the texts or JSON records through the command's own report, and gives its summary and its rows for
  // documents. With `page_tokens` it gives the page in place of the rows, and stops after about so many.
  // `names` are what to call the model and the baseline, which is a BoundModel, a name or None.
  std::pair<nb::bytes, nb::bytes> evaluate(const nb::tuple& texts, bool are_records, const nb::list& words,
                                           nb::handle baseline, const nb::list& names,
                                           std::uint64_t page_tokens) {
    const std::vector<std::string_view> views = utf8_of_each(texts, "texts");
    const std::vector<std::string> shown = strings_of(names);
    const BoundModel* const loaded =
        nb::isinstance<BoundModel>(baseline) ? nb::cast<const BoundModel*>(baseline) : nullptr;
    const std::string named =
        nb::isinstance<nb::bytes>(baseline) ? nb::cast<nb::bytes>(baseline).c_str() : "";
    eval::Task task = task_of(words);
    task.input.texts = views;
    task.input.jsonl = are_records;
    ReportOptions report;
    const std::string details = page_tokens != 0 ? "page.html" : "documents.jsonl";
    (page_tokens != 0 ? report.debug_file : report.per_document) = details;
    if (page_tokens != 0) task.top_k = report.top_k;

    MemoryFiles memory = {{"-", ""}, {details, ""}};
    const Summary summary = call_engine(warnings_, [&](Progress& progress) {
      Outputs outputs({}, &memory);
      ThreadPool this_thread(1);
      const CommandContext context{{this_thread, progress, warnings_}};
      std::unique_ptr<Reducer> reducer;
      const auto work = [&](eval::Evaluator& evaluator) {
        const eval::Plan plan = evaluator.plan(task);
        const EvalHead head{.model = facts_of(shown[0], evaluator.model()),
                            .last_word = task.last_word,
                            .window = plan.window(),
                            .baseline = shown[1]};
        reducer = make_eval_reducer(head, page_tokens != 0 ? plan.vocabulary().copy() : Vocabulary(), report,
                                    outputs, context);
        std::uint64_t tokens = 0;
        evaluator.evaluate(plan, {}, [&](const eval::ScoredRequest& scored) {
          const std::string record = record_of(scored);
          reducer->add(std::array{std::string_view(record)});
          tokens += scored.scores.tokens.size();
          if (page_tokens != 0 && tokens >= page_tokens) throw PageIsFull();
        });
      };
      try {
        model_->take_turn(work,
                          loaded != nullptr ? loaded->model_->as_baseline() : eval::BaselineChoice{named});
      } catch (const PageIsFull&) {
        return reducer->finish();
      }
      return reducer->finish();
    });
    return {bytes_of(summary), bytes_of(memory[details])};
  }

  // Each request is a tuple of two.
  nb::list loglikelihood(const nb::tuple& requests, const nb::list& words) {
    const eval::Task task = task_of(words);
    std::vector<ContextAndContinuation> pairs;
    for (const nb::handle request : requests) {
      const auto pair = nb::cast<nb::tuple>(request);
      pairs.push_back(
          {utf8_of(pair[0], "requests", pairs.size()), utf8_of(pair[1], "requests", pairs.size())});
    }
    return list_of(call_engine(warnings_, [&](Progress&) { return model_->loglikelihood(pairs, task); }));
  }

  nb::list loglikelihood_of_ids(std::vector<std::pair<std::vector<TokenId>, std::size_t>>&& requests) {
    std::vector<EncodedContinuation> sequences;
    sequences.reserve(requests.size());
    for (auto& [ids, scored] : requests) sequences.push_back({std::move(ids), scored});
    const auto work = [&](Progress&) { return model_->loglikelihood(std::move(sequences)); };
    return list_of(call_engine(warnings_, work, false));  // The harness has a bar of its own.
  }

  // What lm-evaluation-harness needs to make its own sequences. Planning checks the window and the BOS token.
  nb::dict conventions(const nb::list& words) const {
    const eval::Plan plan = model_->plan(task_of(words));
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
      .def(nb::init<const nb::bytes&, const nb::bytes&, const nb::list&>())
      .def("evaluate", &BoundModel::evaluate, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("loglikelihood", &BoundModel::loglikelihood)
      .def("loglikelihood_of_ids", &BoundModel::loglikelihood_of_ids)
      .def("conventions", &BoundModel::conventions);
}

}  // namespace tessera::python
