// A family maps the fields and tensor names of one `model_type` onto the decoder. Fallbacks are the defaults
// of transformers, which leaves them out when it saves.
#pragma once

#include "model/config_file.h"
#include "model/decoder_config.h"

namespace tessera {

// Chooses the family. Other architectures, and fields that cannot be honoured, are refused by name.
DecoderConfig read_decoder_config(const ConfigFile& file);

DecoderConfig gpt2_config(const ConfigFile& file);

}  // namespace tessera
