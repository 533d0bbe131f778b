#include "commands/eval.h"

#include "commands/eval/report.h"
#include "commands/output_names.h"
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

OutputFile& open_for_baseline(const std::string& path, Outputs& outputs, Log& log) {
  if (OutputPath(path).kind == OutputPath::Kind::descriptor)
    fail_usage("{}: a saved baseline cannot be read from a stream; give --save-baseline a file", path);
  if (!path.ends_with(".bin")) warn_if_misnamed(path, "a saved baseline", "name it .baseline", log);
  return outputs.open(path);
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
  if (!evaluator.baseline_files().empty()) print.add_inputs(evaluator.baseline_files());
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
  const bool saves = !options.save_baseline.empty();
  if (saves && (placement.role == Placement::Role::shard || placement.cell.rows.count > 1))
    fail_usage(
        "--save-baseline needs the whole run in one process; save it without shards, which can then all read "
        "it");
  if (options.task.stride && options.task.bos_id)
    context.log.warn(
        "--stride adds no BOS token, so --bos-id begins no window; run encode --bos-id, then eval --ids");
  check_kept_names(options.task.input,
                   !options.report.per_document.empty() || placement.role == Placement::Role::shard,
                   names_in_rows_of_eval());
  if (!options.report.debug_file.empty()) options.task.top_k = options.report.top_k;

  eval::Evaluator evaluator(open_model(options.model, options.precision), options.tokenizer,
                            options.precision, context);
  if (!options.baseline.empty()) evaluator.set_baseline(options.baseline);
  const eval::Plan plan = evaluator.plan(options.task);
  const EvalHead head{options.model,
                      options.task.last_word,
                      evaluator.tokenizer_options(),
                      static_cast<std::uint32_t>(evaluator.model().vocabulary),
                      options.task.top_k.has_value(),
                      plan.window(),
                      options.baseline};
  OutputFile* saved = nullptr;
  const auto work = [&](const shards::ByteSink& add_record) {
    evaluator.evaluate(
        plan, placement.cell.rows, [&](const eval::ScoredRequest& scored) { add_record(record_of(scored)); },
        saved);
  };
  const auto make_reducer = [&](Outputs& outputs) {
    auto reducer = make_eval_reducer(head, evaluator.vocabulary().copy(), options.report, outputs, context);
    if (saves) saved = &open_for_baseline(options.save_baseline, outputs, context.log);
    return reducer;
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
