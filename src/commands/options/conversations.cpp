#include "commands/options/groups.h"

namespace tessera {

void add_conversation_options(Command& command, chat::Options& options) {
  command.group("Conversations");
  command.option("--chat-template", "FILE|MODEL", options.chat_template,
                 "A Jinja file, or another model whose template to use (default: the tokenizer's own)");
  command.option("--template-arg", "NAME=VALUE", options.template_args,
                 "A variable for the template, as JSON or else a string; may be repeated");
  command.choice<TrainOn>("--train-on", options.train_on,
                          {{"assistant", TrainOn::assistant}, {"last", TrainOn::last}, {"all", TrainOn::all}},
                          "Train on every assistant turn (the default), the last one, or all tokens");
}

void add_drop_labels_option(Command& command, TrainOn& train_on) {
  command.choice<TrainOn>("--train-on", train_on, {{"all", TrainOn::all}},
                          "Train on all tokens, and so drop the labels");
}

}  // namespace tessera
