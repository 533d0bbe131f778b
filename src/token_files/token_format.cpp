#include "token_files/token_format.h"

#include <string>

#include "streams/unpack.h"

namespace tessera {

TokenFormat format_of_path(std::string_view path) {
  const std::string extension = content_extension(path);
  if (extension == ".bin") return TokenFormat::bin;
  if (extension == ".npy") return TokenFormat::npy;
  if (extension == ".parquet") return TokenFormat::parquet;
  return extension == ".jsonl" ? TokenFormat::jsonl : TokenFormat::ids;
}

}  // namespace tessera
