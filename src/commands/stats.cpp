// `stats`: how well each of several tokenizers suits a corpus.
// Tokenizers cut a long document in different places, so each gets a pass of its own over the corpus.
#include <algorithm>
#include <deque>
#include <map>
#include <random>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/outputs.h"
#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/output_names.h"
#include "commands/stats/baseline.h"
#include "commands/stats/tally.h"
#include "corpus/tokenize_corpus.h"
#include "views/page.h"

namespace tessera {
namespace {

struct StatsOptions {
  InputOptions input;
  std::vector<std::string> names;  // of the tokenizers; none means GPT-2's
  TokenizerOptions tokenizer;      // for all of them, but for its name
  BosEosOptions bos_eos;
  std::optional<std::uint64_t> over;
  std::string group_by;
  std::string output;
  bool json = false;
};

// The documents that came through a pipe, in $TMPDIR, for the passes after the first.
class CorpusCopy {
 public:
  void add(const TokenBatch& batch) {
    std::string text;
    for (const Fragment& fragment : batch.fragments) {
      if (fragment.has_labels)
        fail("each tokenizer renders a conversation anew, and a pipe is read only once; name a file");
      text.append(fragment.text).append(fragment.ends_document ? separator_ : "");
    }
    file_.write_at(size_, text);
    size_ += text.size();
  }

  Corpus corpus() {
    file_.write_at(size_, "");
    return Corpus({.paths = {file_.path()}, .separator = separator_, .binary = true});
  }

 private:
  std::random_device random_;
  std::string separator_ =
      fmt::format("\n{:08x}{:08x}{:08x}{:08x}", random_(), random_(), random_(), random_());
  TemporaryFile file_;
  std::uint64_t size_ = 0;
};

// Numbers the values of the one kept field, in the order in which they come.
class Groups {
 public:
  explicit Groups(views::CorpusStats& stats)
      : stats_(stats), name_size_(json_string(stats.group_field).size() + 1) {}

  std::size_t of(const TokenBatch& batch, std::size_t fragment) {
    constexpr std::size_t kMaxGroups = 10'000;
    const std::string_view member = batch.kept.empty() ? "" : batch.kept[fragment];
    const std::string_view value = member.empty() ? "null" : member.substr(name_size_);
    if (const auto known = numbers_.find(value); known != numbers_.end()) return known->second;
    if (numbers_.size() == kMaxGroups)
      fail("\"{}\" has over the limit of {} values; group by a field that has fewer", stats_.group_field,
           kMaxGroups);
    return numbers_.emplace(stats_.group_values.emplace_back(value), numbers_.size()).first->second;
  }

 private:
  views::CorpusStats& stats_;
  std::size_t name_size_;
  std::map<std::string, std::size_t, std::less<>> numbers_;
};

// `also` sees each batch, in order.
void measure_corpus(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                    const Context& context, const std::function<void(const TokenBatch&)>& also,
                    const Tallier::GroupOf& group_of, views::TokenizerStats& stats) {
  Tallier tallier(tokenizer.vocabulary(), settings.bos_eos, pipeline_slots(context.pool), group_of, stats);
  const auto render = [&](const TokenBatch& batch, std::size_t slot) { tallier.measure(batch, slot); };
  const auto deliver = [&](const TokenBatch& batch, std::size_t slot) {
    tallier.add(batch, slot);
    also(batch);
    return true;
  };
  tokenize_corpus(corpus, tokenizer, settings, context, {render, deliver});
  tallier.finish();
}

Summary run_stats(StatsOptions options, const CommandContext& context) {
  if (!options.group_by.empty()) options.input.keep = {options.group_by};
  const Corpus corpus(options.input, &context.pool);
  Outputs outputs(corpus.paths(), context.memory);
  views::CorpusStats stats{.title = options.input.text ? "text" : views::short_names(options.input.paths),
                           .over = options.over,
                           .group_field = options.group_by};
  std::vector<std::unique_ptr<Tokenizer>> tokenizers;
  std::deque<TokenizerOptions> all_named;
  std::vector<TokenizeSettings> settings;
  for (const std::string& name : options.names.empty() ? std::vector<std::string>{"gpt2"} : options.names) {
    TokenizerOptions& named = all_named.emplace_back(options.tokenizer);
    named.name = name;
    const Vocabulary& vocabulary = tokenizers.emplace_back(load_tokenizer(named, context.log))->vocabulary();
    settings.push_back(
        {.bos_eos = with_place(name, [&] { return choose_bos_eos(options.bos_eos, vocabulary); }),
         .named = &named});
    outputs.protect(join_paths({named.files(), template_files(options.input, named)}));
    stats.tokenizers.push_back({name});
  }
  OutputFile& output = outputs.open(options.output);
  const bool is_page = !options.json && views::format_of(options.output) == views::Format::html;
  refuse_misnamed(options.output,
                  options.json ? "json"
                  : is_page    ? "html"
                               : "table",
                  "name it .txt or .html, or .json with " + setting("json"));

  const bool compares = tokenizers.size() > 1;
  const bool has_pipe =
      !options.input.text && std::ranges::any_of(corpus.files(), [](const CorpusFile& file) {
        return !file.size || file.path == "-";
      });
  Baseline baseline(tokenizers[0]->vocabulary());
  CorpusCopy copy;
  const auto keep = [&](const TokenBatch& batch) {
    if (compares) baseline.record(batch);
    if (compares && has_pipe) copy.add(batch);
  };
  Groups groups(stats);
  std::vector<std::uint16_t> groups_in_pipe;  // the copy has no fields
  Tallier::GroupOf group_of = [&](const TokenBatch& batch, std::size_t fragment) -> std::size_t {
    const std::uint64_t document = batch.fragments[fragment].document;
    if (!compares || !has_pipe) return groups.of(batch, fragment);
    if (document == groups_in_pipe.size()) groups_in_pipe.push_back(groups.of(batch, fragment));
    return groups_in_pipe.at(document);
  };
  if (options.group_by.empty()) group_of = nullptr;
  measure_corpus(corpus, *tokenizers[0], settings[0], context, keep, group_of, stats.tokenizers[0]);
  if (stats.group_values == std::vector<std::string>{"null"})
    fail("no document has a field \"{}\"; give {} a field of the records", options.group_by,
         setting("group_by"));
  for (std::size_t i = 1; i < tokenizers.size(); ++i) {
    baseline.rewind();
    const auto compare = [&](const TokenBatch& batch) {
      baseline.compare(batch, tokenizers[i]->vocabulary(), stats.tokenizers[i]);
    };
    // The first pass has given the warnings about the input.
    measure_corpus(has_pipe ? copy.corpus() : corpus, *tokenizers[i], settings[i],
                   {context.pool, context.progress, Log::silent()}, compare, group_of, stats.tokenizers[i]);
  }
  // A template may reject records that another accepts.
  for (views::TokenizerStats& of : stats.tokenizers) of.groups.resize(stats.group_values.size());

  Summary summary = views::stats_json(stats);
  output.write(options.json ? summary
               : is_page    ? views::stats_page(stats)
                            : views::stats_table(stats, uses_color(context.color, output.is_terminal())));
  outputs.commit();
  return summary;
}

}  // namespace

Command stats_command() {
  Command command("stats", "Show how well each of several tokenizers suits a corpus");
  auto& options = command.keep<StatsOptions>();
  add_input_options(command, options.input);

  command.group("Output");
  command.option("-o,--output", "PATH", options.output,
                 "Write here (default: standard output); .html is a page with histograms");
  command.flag("--json", options.json, "Print one JSON object");
  command.option("--over", "N", options.over, "Count the documents of more than N tokens");
  command
      .option("--group-by", "FIELD", options.group_by,
              "Add a row for each value of this field of the records")
      .single();

  add_bos_eos_options(command, options.bos_eos);
  add_tokenizer_options(command, options.tokenizer);
  Option& tokenizer = command["--tokenizer"];
  tokenizer.assign = [&](const std::string& name) { options.names.push_back(name); };
  tokenizer.is_repeatable = true;
  tokenizer.help =
      "A tokenizer, named as for encode; may be repeated, and the others are compared with the first";

  command.examples = {"tessera stats -t gpt2 -t google-t5/t5-small corpus.jsonl",
                      "tessera stats -t old -t new data/ --over 2048 -o stats.html"};
  command.run = [&options](const CommandContext& context) { return run_stats(options, context); };
  return command;
}

}  // namespace tessera
