// gzip and zstd, recognised by content. An archive that is cut short or damaged is an error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "streams/byte_stream.h"

namespace tessera {

// The stream's content: itself, unless it is compressed.
std::unique_ptr<ByteStream> unpacked(std::unique_ptr<ByteStream> stream);

// The extension in lower case, looking past one of compression: ".jsonl" for "a.JSONL.gz".
std::string content_extension(std::string_view path);
bool has_compressed_name(std::string_view path);
bool has_json_name(std::string_view path);
bool has_csv_name(std::string_view path);  // or that of TSV

// What a compressed file says that it unpacks to. It can be too little: each member speaks for itself alone.
std::optional<std::uint64_t> declared_unpacked_size(const InputFile& file);

}  // namespace tessera
