// One token file that is being written, with its header or its index.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/block_writer.h"
#include "base/outputs.h"
#include "streams/spool.h"
#include "token_files/megatron_index.h"
#include "token_files/parquet_file.h"
#include "token_files/token_render.h"

namespace tessera {

class TokenFile {
 public:
  // For `megatron`, the path is the pair's prefix.
  TokenFile(Outputs& outputs, const std::string& path, const TokenEncoding& encoding,
            std::span<const std::string> kept_names);

  static std::vector<std::string> paths_of(const std::string& path, TokenFormat format);

  std::vector<const OutputFile*> outputs() const;
  std::uint64_t tokens() const { return tokens_; }

  void write(std::span<const Fragment> fragments, const RenderedTokens& rendered);

  // Null for other formats. It must be given the ids of what is written.
  ParquetFile* parquet() { return pending_->parquet ? &*pending_->parquet : nullptr; }

  // Completes the file, still under no visible name, and frees what writing needed.
  void close();

 private:
  struct Pending {
    BlockWriter blocks;
    Spool offsets;
    std::optional<MegatronIndexWriter> index;
    std::optional<ParquetFile> parquet;
  };

  std::string header() const;

  TokenEncoding encoding_;
  OutputFile& data_;
  OutputFile* index_file_ = nullptr;
  std::unique_ptr<Pending> pending_{new Pending{BlockWriter(data_)}};
  std::uint64_t tokens_ = 0;
};

}  // namespace tessera
