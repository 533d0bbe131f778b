// `tessera eval`: cross-entropy from text and a checkpoint. A record is a window or a question, with its
// scores.
#include <algorithm>
#include <set>

#include "commands/commands.h"
#include "commands/eval/report.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/per_document.h"
#include "corpus/conversations.h"
#include "eval/baseline/saved.h"
#include "eval/evaluator.h"
#include "eval/task.h"

namespace tessera {
namespace {

struct EvalOptions {
  std::vector<std::string> models;
  std::string base;
  std::string baseline;  // a model, or a file that `save_baseline` wrote
  std::string save_baseline;
  eval::Division by = eval::Division::none;
  Precision precision = Precision::automatic;
  TokenizerOptions tokenizer;  // by default, the model's own
  eval::Task task;
  ReportOptions report;
};

OutputFile& open_for_baseline(const std::string& path, Outputs& outputs) {
  if (OutputPath(path).kind == OutputPath::Kind::descriptor)
    fail_usage("{}: a saved baseline cannot be read from a stream; give --save-baseline a file", path);
  OutputFile& file = outputs.open(path);
  if (!path.ends_with(".bin")) refuse_misnamed(path, "a saved baseline", "name it .baseline");
  return file;
}

shards::Fingerprint fingerprint_of(const eval::Plan& plan, const eval::Evaluator& evaluator,
                                   ThreadPool& pool) {
  shards::Fingerprint print;
  print.add_options(plan.task().top_k);
  add_tokenizer(print, plan.tokenizer().options());
  for (const auto& model : evaluator.models()) print.add_inputs(model->info().files);
  print.add_inputs(evaluator.baseline_files());
  print.read_whole_files(UINT64_MAX);  // as each shard will
  if (plan.task().input.ids) {
    print.add_inputs(plan.inputs());
  } else {
    add_text(print, plan.task().input, plan.tokenizer().options(), pool);
  }
  return print;
}

// --base is for every adapter of the run, and whole models may stand beside them.
std::string base_of(const std::string& name, const EvalOptions& options) {
  return !options.base.empty() && !name.empty() && is_adapter(name) ? options.base : std::string();
}

void check_base(const EvalOptions& options) {
  const auto takes_base = [&](const std::string& name) { return !base_of(name, options).empty(); };
  if (options.base.empty() || std::ranges::any_of(options.models, takes_base) || takes_base(options.baseline))
    return;
  fail_usage("{}: is not a LoRA adapter; leave out --base", options.models.front());
}

void check_models(const EvalOptions& options) {
  const std::size_t count = options.models.size();
  for (const std::string& path : options.task.input.paths) {
    if (path.ends_with(".gguf"))
      fail_usage("{}: a model is no text to score; put --model before each, as in --model={{a,b}}.gguf",
                 path);
  }
  check_debug_file(count, options.report);
  if (count > 1 && !options.save_baseline.empty())
    fail_usage("--save-baseline stores one model, and there are {}; give one --model", count);
  if (options.by == eval::Division::none) return;
  if (count > 1) fail_usage("--by divides one model, and there are {}; give one --model", count);
  if (options.baseline.empty())
    fail_usage("--by needs --baseline; name the model that this one was made from");
  if (eval::is_saved_baseline(options.baseline))
    fail_usage("{}: --by needs the baseline's weights; name the model that was saved", options.baseline);
}

void drop_repeats(std::vector<std::string>& names) {
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

EvalHead head_of(const EvalOptions& options, const eval::Evaluator& evaluator, const eval::Plan& plan) {
  EvalHead head{facts_of(options.models.front(), evaluator.model()),
                options.task.last_word,
                plan.tokenizer().options(),
                static_cast<std::uint32_t>(evaluator.model().vocabulary),
                options.task.top_k.has_value(),
                plan.window(),
                options.baseline};
  for (std::size_t i = 1; i < options.models.size(); ++i)
    head.later_models.push_back(facts_of(options.models[i], evaluator.models()[i]->info()));
  head.division = options.by;
  return head;
}

Summary run_eval(EvalOptions options, const ShardOptions& sharding, const CommandContext& context) {
  const Placement placement(sharding, context);
  drop_repeats(options.models);
  check_models(options);
  check_base(options);
  const bool saves = !options.save_baseline.empty();
  if (saves && (placement.role == Placement::Role::shard || placement.cell.rows.count > 1))
    fail_usage(
        "--save-baseline needs the whole run in one process; save it without shards, which can then all read "
        "it");
  check_kept_names(options.task.input,
                   !options.report.per_document.empty() || placement.role == Placement::Role::shard,
                   names_in_rows_of_eval(options.models.size()));
  if (!options.report.debug_file.empty()) options.task.top_k = options.report.top_k;

  std::vector<std::shared_ptr<Model>> models(options.models.size());
  std::ranges::transform(options.models, models.begin(), [&](const std::string& name) {
    return open_model(name, options.precision, base_of(name, options));
  });
  eval::Evaluator evaluator(std::move(models), options.tokenizer, options.precision, context,
                            {options.baseline, nullptr, base_of(options.baseline, options)});
  const eval::Plan plan = evaluator.plan(options.task);
  EvalHead head = head_of(options, evaluator, plan);
  std::optional<eval::Parts> parts;
  if (options.by != eval::Division::none) {
    parts.emplace(options.baseline, base_of(options.baseline, options), options.models.front(),
                  base_of(options.models.front(), options), options.by, options.precision);
    head.parts = parts->list();
  }
  OutputFile* saved = nullptr;
  const auto work = [&](const shards::ByteSink& add_record) {
    evaluator.evaluate(
        plan, placement.cell.rows, [&](const eval::ScoredRequest& scored) { add_record(record_of(scored)); },
        saved, parts ? &*parts : nullptr);
  };
  const auto make_reducer = [&](Outputs& outputs) {
    auto reducer = make_eval_reducer(head, plan.vocabulary().copy(), options.report, outputs, context);
    if (saves) saved = &open_for_baseline(options.save_baseline, outputs);
    return reducer;
  };
  const auto fingerprint = [&] { return fingerprint_of(plan, evaluator, context.pool); };
  return run_job({.label = placement.label("eval", fingerprint),
                  .inputs = join_paths({plan.inputs(), evaluator.files(),
                                        template_files(options.task.input, plan.tokenizer().options())}),
                  .report = placement.role == Placement::Role::shard ? options.report
                                                                     : without_page(head, options.report),
                  .head = shards::pack(head),
                  .work = work,
                  .make_reducer = make_reducer},
                 placement, context);
}

}  // namespace

Command eval_command() {
  Command command("eval", "Cross-entropy from text and a checkpoint");
  auto& options = command.keep<EvalOptions>();

  command.group("Model");
  command
      .option("--model", "PATH|HUB-NAME", options.models,
              "A checkpoint's or a LoRA adapter's folder, a GGUF file, or a name in the Hugging Face cache. "
              "Repeat it to rank several, in a table and with -o x.html in a chart")
      .required()
      .is_string = true;
  command.option("--base", "PATH|HUB-NAME", options.base,
                 "The model that a LoRA adapter goes on, in place of the one that it names");
  command.option("--baseline", "PATH|HUB-NAME", options.baseline,
                 "Compare with this model, or with a file that --save-baseline wrote");
  command.option("--save-baseline", "FILE", options.save_baseline,
                 "Store the model's results, for --baseline in later runs");
  command.choice<eval::Division>(
      "--by", options.by,
      {{"kind", eval::Division::kind}, {"layer", eval::Division::layer}, {"tensor", eval::Division::tensor}},
      "Give the KL of the baseline with each such part alone taken from the model");

  add_protocol_options(command, options.task);
  add_text_or_ids_options(command, options.task.input);
  add_token_format_option(command, options.task.input.format,
                          "The token files' format (default: by content and name)");

  add_tokenizer_options(command, options.tokenizer);
  add_scoring_options(command, options.precision, options.report);
  add_keep_option(command, options.task.input);
  const ShardOptions& sharding = add_shard_options(command);

  command.examples = {
      "tessera eval --model openai-community/gpt2 --stride 1024 wikitext2-test.txt",
      "tessera eval --model openai-community/gpt2 --last-word lambada-test.jsonl",
      "tessera eval --model model-Q4_K_M.gguf --llama-cpp wikitext2-test.txt",
      "tessera eval --model model-Q4_K_M.gguf --baseline ./checkpoint notes.txt",
      "tessera eval --baseline bf16.gguf --model Q8_0.gguf --model Q4_0.gguf -o kl.html notes.txt",
      "tessera eval --baseline bf16.gguf --model Q4_0.gguf --by layer notes.txt",
      "tessera eval --model ./checkpoint --debug-file losses.html notes.txt"};
  command.run = [&](const CommandContext& context) { return run_eval(options, sharding, context); };
  return command;
}

}  // namespace tessera
