#include "commands/eval.h"

#include "commands/eval/report.h"
#include "commands/per_document.h"
#include "eval/evaluator.h"

namespace tessera {
namespace {

void check_options(const eval::Task& task) {
  if (task.stride && task.last_word) fail_usage("--stride and --last-word are different protocols; drop one");
  const InputOptions& input = task.input;
  if (task.ids && (task.last_word || input.text || input.separator || input.field || input.strip)) {
    fail_usage(
        "--ids reads token files, and --last-word, --text, --separator, --field and --strip need text; drop "
        "one");
  }
  if (task.ids && (input.csv || !input.keep.empty() || !input.globs.empty()))
    fail_usage("--ids reads token files, and --csv, --keep and --glob need text; drop one");
  if (!task.ids && (task.format || task.dtype))
    fail_usage("--format and --dtype describe token files; add --ids");
}

shards::Fingerprint fingerprint_of(const eval::Plan& plan, const eval::Evaluator& evaluator,
                                   Precision precision, ThreadPool& pool) {
  const auto& [input, requests, ids, format, dtype, bos_id, window, stride, last_word, llama_cpp,
               choice_delimiter, top_k] = plan.task();
  shards::Fingerprint print;
  print.add_options(bos_id, ids, format, dtype, plan.window(), stride, last_word, choice_delimiter);
  print.add_options(precision);
  if (top_k) print.add_options(*top_k);
  if (llama_cpp || plan.vocabulary().adds_bos) print.add_options(llama_cpp, plan.vocabulary().adds_bos);
  add_tokenizer(print, evaluator.tokenizer_options());
  print.add_inputs(evaluator.model().files);
  if (ids) {
    print.add_inputs(plan.inputs());
  } else {
    add_text(print, input, pool);
  }
  return print;
}

}  // namespace

void run_eval(EvalOptions options, const ShardOptions& sharding, const CommandContext& context) {
  const Placement placement(sharding, context);
  check_options(options.task);
  if (options.task.stride && options.task.bos_id)
    context.log.warn(
        "--stride adds no BOS token, so --bos-id begins no window; run encode --bos-id, then eval --ids");
  check_kept_names(options.task.input,
                   !options.report.per_document.empty() || placement.role == Placement::Role::shard,
                   names_in_rows_of_eval());
  if (!options.report.debug_file.empty()) options.task.top_k = options.report.top_k;

  eval::Evaluator evaluator(open_model(options.model, options.precision), options.tokenizer,
                            options.precision, context);
  const eval::Plan plan = evaluator.plan(options.task);
  const EvalHead head{options.model,
                      options.task.last_word,
                      evaluator.tokenizer_options(),
                      static_cast<std::uint32_t>(evaluator.model().vocabulary),
                      options.task.top_k.has_value(),
                      plan.window()};
  const auto work = [&](const shards::ByteSink& add_record) {
    evaluator.evaluate(plan, placement.cell.rows,
                       [&](const eval::ScoredRequest& scored) { add_record(record_of(scored)); });
  };
  const auto make_reducer = [&](Outputs& outputs) {
    return make_eval_reducer(head, evaluator.vocabulary().copy(), options.report, outputs, context);
  };
  const auto fingerprint = [&] { return fingerprint_of(plan, evaluator, options.precision, context.pool); };
  run_job({.label = placement.label("eval", fingerprint),
           .inputs = join_paths({plan.inputs(), evaluator.files()}),
           .report = options.report,
           .head = shards::pack(head),
           .work = work,
           .make_reducer = make_reducer},
          placement, context);
}

}  // namespace tessera
