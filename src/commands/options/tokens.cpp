#include "commands/options/groups.h"

namespace tessera {
namespace {

std::vector<std::pair<std::string, TokenFormat>> token_format_words() {
  std::vector<std::pair<std::string, TokenFormat>> words;
  for (const std::string_view name : kTokenFormatNames)
    words.emplace_back(name, static_cast<TokenFormat>(words.size()));
  return words;
}

}  // namespace

void add_token_format_option(Command& command, std::optional<TokenFormat>& format, std::string_view help) {
  command.choice("-f,--format", format, token_format_words(), help);
}

void add_ids_format_option(Command& command, std::optional<TokenFormat>& format) {
  command.choice("--ids-format", format, token_format_words(),
                 "The token files' format (default: by content, and bin by .bin)");
}

void add_dtype_option(Command& command, std::optional<TokenDtype>& dtype) {
  command.choice<TokenDtype>(
      "--dtype", dtype, {{"u16", TokenDtype::u16}, {"u32", TokenDtype::u32}, {"i64", TokenDtype::i64}},
      "How many bits a binary id takes (default: its manifest's, else the fewest that hold the vocabulary)");
}

void add_batch_tokens_option(Command& command, TokenInputOptions& options) {
  command.option("--batch-tokens", "N", options.batch_tokens, "Ids that a thread takes at a time")
      .between(1, 1 << 24)
      .hidden();
}

void add_token_input_options(Command& command, TokenInputOptions& options) {
  command.option("FILE", "", options.paths, "Token files or folders (default: standard input)");
  add_file_choice_options(command, options.choice);
  add_token_format_option(command, options.format, "Their format (default: by content, and bin by .bin)");
  add_dtype_option(command, options.dtype);
  add_batch_tokens_option(command, options);
}

void add_mask_option(Command& command, std::string& mask_path) {
  command.option("--mask-output", "PATH", mask_path,
                 "Write a byte for each token, 1 if it is trained: an npy of bool, or bare bytes");
}

void add_token_output_options(Command& command, TokenOutputOptions& options) {
  command.group("Output");
  command.option("-o,--output", "PATH", options.path,
                 "Write here (default: standard output); for megatron, the prefix of PATH.bin and PATH.idx");
  add_token_format_option(
      command, options.format,
      "The token file's format (default: by the extension .bin, .npy, .jsonl or .parquet, else ids)");
  add_dtype_option(command, options.dtype);
  add_mask_option(command, options.mask_path);
  command
      .option("--file-tokens", "N", options.file_tokens,
              "Start a new file, STEM_000000.EXT and upward, every N tokens")
      .between(1, 1e18);
  command.flag("--force", options.force, "Remove the numbered files of an earlier run");
}

}  // namespace tessera
