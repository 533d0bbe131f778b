#include "commands/dump.h"

#include "base/error.h"
#include "base/outputs.h"
#include "base/parse_number.h"
#include "corpus/tokenize_corpus.h"
#include "token_files/token_reader.h"
#include "views/debug_file.h"
#include "views/page.h"

namespace tessera {
namespace {

std::string title_of(const DumpOptions& options) {
  const std::vector<std::string>& paths = options.input.paths;
  std::string input = options.input.text ? "text" : views::short_name(paths.empty() ? "-" : paths[0]);
  if (paths.size() > 1) input += fmt::format(" and {} more", paths.size() - 1);
  return fmt::format("{}, as {} tokens", input,
                     options.tokenizer.name.empty() ? "gpt2" : views::short_name(options.tokenizer.name));
}

// Calls `read` with a consumer that writes the chosen documents' rows.
void write_rows(const DumpOptions& options, const Paths& inputs, const Vocabulary& vocabulary,
                const CommandContext& context,
                const std::function<void(Progress&, const BatchConsumer&)>& read) {
  Outputs outputs(join_paths({inputs, options.tokenizer.files()}));
  views::DebugFile file(outputs, options.output, vocabulary,
                        {.title = title_of(options),
                         .color = context.color,
                         .has_scores = false,
                         .format = options.format,
                         .limit = options.limit.value_or(UINT64_MAX),
                         .write_behind = context.pool.size() > 1});
  std::vector<std::int64_t> ids;
  std::uint64_t documents = 0;
  const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
    for (const Fragment& fragment : batch.fragments) {
      documents = fragment.document + 1;
      if (fragment.document < options.docs.first) continue;
      ids.assign(batch.ids_of(fragment).begin(), batch.ids_of(fragment).end());
      file.add({.doc = fragment.document,
                .ids = ids,
                .spans = options.ids ? std::span<const TextSpan>() : batch.spans_of(fragment),
                .spans_origin = fragment.first_byte});
      if (file.full() || (fragment.ends_document && fragment.document == options.docs.last)) return false;
    }
    file.flush();
    return true;
  };
  Progress silent;  // a bar would be drawn into the rows
  read(is_standard(options.output) ? silent : context.progress, {.deliver = deliver});
  if (options.docs.first != 0 && options.docs.first >= documents) {
    context.log.warn("the input has {} documents, which count from 0; {} makes one of each line", documents,
                     setting("lines"));
  }
  file.finish({});
  outputs.commit();
}

void dump_text(const DumpOptions& options, const Tokenizer& tokenizer, const CommandContext& context) {
  if (options.dtype) fail_usage("{} describes token files; add {}", setting("dtype"), setting("ids"));
  const Corpus corpus(options.input);
  const TokenizeSettings settings{.bos_eos = choose_bos_eos(options.bos_eos, tokenizer.vocabulary()),
                                  .spans = true};
  write_rows(options, corpus.paths(), tokenizer.vocabulary(), context,
             [&](Progress& progress, const BatchConsumer& consumer) {
               tokenize_corpus(corpus, tokenizer, settings, {context.pool, progress, context.log}, consumer);
             });
}

void dump_token_files(const DumpOptions& options, const Vocabulary& vocabulary,
                      const CommandContext& context) {
  const BosEos bos_eos = choose_bos_eos(options.bos_eos, vocabulary);
  if (options.input.text || options.input.separator || options.input.field || bos_eos.bos || bos_eos.eos) {
    fail_usage("token files are shown as they are; drop {}, {}, {}, {} and {}", setting("text"),
               setting("separator"), setting("field"), setting("bos"), setting("eos"));
  }
  const TokenInputOptions input{.paths = options.input.paths, .dtype = options.dtype};
  TokenReader reader(input, vocabulary);
  write_rows(options, input.files(), vocabulary, context,
             [&](Progress& progress, const BatchConsumer& consumer) {
               reader.read_all(context.pool, progress, consumer);
             });
}

}  // namespace

DocumentRange DocumentRange::parse(std::string_view text) {
  const auto number = [&](std::string_view digits) {
    if (const auto value = parse_number<std::uint64_t>(digits)) return *value;
    fail_usage("\"{}\" is not a range of documents; write it as 3-7, 3- or 3", text);
  };
  const std::size_t dash = text.find('-');
  DocumentRange range{number(text.substr(0, dash))};
  if (dash != text.size() - 1) range.last = dash == text.npos ? range.first : number(text.substr(dash + 1));
  if (range.last < range.first) fail_usage("{} ends before it begins; put the lower number first", text);
  return range;
}

void run_dump(const DumpOptions& options, const CommandContext& context) {
  const auto tokenizer = load_tokenizer(options.tokenizer, context.log);
  if (options.ids) {
    dump_token_files(options, tokenizer->vocabulary(), context);
  } else {
    dump_text(options, *tokenizer, context);
  }
}

}  // namespace tessera
