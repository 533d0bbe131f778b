#include "commands/fingerprints.h"

#include <algorithm>
#include <utility>

#include "corpus/conversations.h"

namespace tessera {
namespace {

// The shards of one run may differ in these. Tile sizes change no more than the rounding, and --glob counts
// through the files that it chooses.
constexpr std::string_view kOptionsWithoutEffect[] = {
    "--shard", "--vocab-shard", "--vocab-ranks", "--resume",     "--force",
    "--json",  "--glob",        "--chunk-bytes", "--token-tile", "--vocab-tile"};

bool changes_result(const Option& option) {
  return !option.is_positional() && !option.takes_path() &&
         std::ranges::count(kOptionsWithoutEffect, option.long_name()) == 0;
}

}  // namespace

void hash_options_when_run(Command& command) {
  std::vector<std::function<std::string()>> values;
  for (const Option& option : command.options) {
    if (changes_result(option)) values.push_back(option.packed_value);
  }
  command.run = [values = std::move(values), run = std::move(command.run)](CommandContext context) {
    for (const auto& value : values) context.options_hash = stable_hash(value(), context.options_hash);
    return run(context);
  };
}

void add_text(shards::Fingerprint& print, const InputOptions& options, const TokenizerOptions& tokenizer,
              ThreadPool& pool) {
  const Corpus corpus(options, &pool);
  print.add_inputs(corpus.paths());
  // A file's name counts only through the layout that it implies.
  for (const CorpusFile& file : corpus.files()) print.add_input_traits(file.layout);
  print.add_inputs(template_files(options, tokenizer));
  print.add_options(template_date(options, tokenizer));
}

void add_tokenizer(shards::Fingerprint& print, const TokenizerOptions& options) {
  std::vector<std::string> files = files_of_tokenizer(options.name);
  for (const std::string& path : {options.dict, options.skip_two_stage ? "" : options.labels}) {
    print.add_options(path.empty());
    if (!path.empty()) files.push_back(path);
  }
  print.add_inputs(files);
}

shards::Fingerprint fingerprint_of_tokenizing(const InputOptions& input, const TokenizerOptions& tokenizer,
                                              ThreadPool& pool) {
  shards::Fingerprint print;
  add_text(print, input, tokenizer, pool);
  add_tokenizer(print, tokenizer);
  return print;
}

}  // namespace tessera
