// The groups of options that several commands share.
#pragma once

#include "commands/command.h"
#include "commands/job.h"
#include "linalg/precision.h"
#include "token_files/text_or_ids.h"
#include "token_files/token_writer.h"
#include "tokenize/load.h"
#include "views/format.h"

namespace tessera {

namespace eval {
struct Task;
}

void add_file_choice_options(Command& command, FileChoice& choice);
void add_input_options(Command& command, InputOptions& options);
void add_conversation_options(Command& command, chat::Options& options);
void add_text_or_ids_options(Command& command, TextOrIdsOptions& options);
void add_keep_option(Command& command, std::vector<std::string>& names);
inline void add_keep_option(Command& command, InputOptions& options) {
  add_keep_option(command, options.keep);
}

void add_token_format_option(Command& command, std::optional<TokenFormat>& format, std::string_view help);
void add_ids_format_option(Command& command, std::optional<TokenFormat>& format);
void add_dtype_option(Command& command, std::optional<TokenDtype>& dtype);
void add_batch_tokens_option(Command& command, TokenInputOptions& options);
void add_token_input_options(Command& command, TokenInputOptions& options);
void add_mask_option(Command& command, std::string& mask_path);
void add_drop_labels_option(Command& command, TrainOn& train_on);

void add_tokenizer_options(Command& command, TokenizerOptions& options);
void add_bos_eos_options(Command& command, BosEosOptions& options);
void add_protocol_options(Command& command, eval::Task& task);

// Each of these leaves the heading "Output" open.
void add_token_output_options(Command& command, TokenOutputOptions& options);
void add_view_options(Command& command, std::string& output, std::optional<views::Format>& format);
void add_scoring_options(Command& command, Precision& precision, ReportOptions& options);

enum class Axes : std::uint8_t { rows, rows_and_vocabulary };
const ShardOptions& add_shard_options(Command& command, Axes axes = Axes::rows);

}  // namespace tessera
