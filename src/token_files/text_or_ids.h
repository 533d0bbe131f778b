// The input of a command that takes text or, on request, token files.
#pragma once

#include <optional>
#include <string_view>

#include "records/corpus.h"
#include "token_files/token_reader.h"

namespace tessera {

struct TextOrIdsOptions : InputOptions {
  bool ids = false;  // the paths are token files
  std::optional<TokenFormat> format;
  std::optional<TokenDtype> dtype;

  // Refuses an option that is for the other kind of input. `format_setting` is the name of `format`.
  void check(std::string_view format_setting) const;

  TokenInputOptions token_input() const {
    TokenInputOptions input{.paths = paths, .format = format, .dtype = dtype, .choice = choice};
    if (chat.train_on == TrainOn::all) input.labels = LabelUse::drop;
    return input;
  }
};

}  // namespace tessera
