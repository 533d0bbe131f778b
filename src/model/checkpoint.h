// A model as its files describe it, before anything is built from it. It is cheap to copy.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/decoder.h"

namespace tessera {

struct Checkpoint {
  DecoderConfig config;
  Weights weights;
  std::vector<std::string> tokenizer_homes;
  std::string path;  // a folder or a GGUF file
};

// The two halves of open_model().
Checkpoint open_checkpoint(const std::string& name, const std::string& base = {});
std::unique_ptr<Decoder> open_decoder(Checkpoint checkpoint, Precision precision);

}  // namespace tessera
