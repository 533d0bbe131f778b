#include "commands/options/groups.h"

namespace tessera {

void add_tokenizer_options(Command& command, TokenizerOptions& options) {
  command.group("Tokenizer");
  command.option("-t,--tokenizer", "X", options.name,
                 "gpt2 (built in), a hub name, a folder, a tokenizer.json, a rank file, a SentencePiece "
                 ".model, a tekken.json or a GGUF file");
  command.option("--pattern", "REGEX", options.pattern,
                 "The split pattern of a rank file that is not recognised");
  command.option("--dict", "FILE", options.dict, "Map ids through a fairseq dict.txt");
  command.option("--special", "TEXT=ID", options.special, "Declare a special token; may be repeated");
  command.flag("--allow-special", options.allow_special, "Turn special-token text into its id");

  command.group("Two stages");
  command.flag("--two-stage", options.two_stage, "Split into words first, then tokenize each word");
  command.option("--labels", "FILE", options.labels,
                 "A file of words, one on each line, that each become a single token");
  command.option("--split", "REGEX", options.split, "What separates words (default: whitespace)");
  command.flag("--lowercase", options.lowercase, "Lowercase the words that are not labels");
  command.flag("--skip-two-stage", options.skip_two_stage,
               "Do not split into words, whatever other options say");
}

void add_bos_eos_options(Command& command, BosEosOptions& options) {
  command.group("Tokenizer");
  command.flag("--bos", options.bos, "Put the BOS token before each document");
  command.flag("--eos", options.eos, "Put the EOS token after each document");
  command.option("--bos-id", "N", options.bos_id, "Use this id as the BOS token");
  command.option("--eos-id", "N", options.eos_id, "Use this id as the EOS token");
}

}  // namespace tessera
