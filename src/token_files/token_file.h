// One token file that is being written, with its header, its index and its mask.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/block_writer.h"
#include "base/outputs.h"
#include "streams/spool.h"
#include "token_files/border_log.h"
#include "token_files/megatron_index.h"
#include "token_files/parquet_file.h"
#include "token_files/token_render.h"

namespace tessera {

class TokenFile {
 public:
  // For `megatron`, the path is the pair's prefix. `encoding` and `kept_names` must outlive the file.
  TokenFile(Outputs& outputs, const std::string& path, const std::string& mask_path,
            const TokenEncoding& encoding, std::span<const std::string> kept_names);

  static std::vector<std::string> paths_of(const std::string& path, TokenFormat format);

  std::uint64_t tokens() const { return tokens_; }

  // `lengths_room` is as in BorderLog.
  void write(const TokenBatch& batch, std::span<const Fragment> fragments, const RenderedTokens& rendered,
             std::uint64_t& lengths_room);

  // Completes the file, still under no visible name. The object is of no further use.
  Manifest::File close(const TokenOrigin& origin, bool is_part);

 private:
  std::string header() const;
  std::string mask_header() const;
  std::vector<std::uint64_t> shape() const;
  void add_to_index(std::span<const Fragment> fragments);

  const TokenEncoding& encoding_;
  OutputFile& data_;
  BlockWriter blocks_{data_};
  std::array<Spool, 2> waiting_;
  std::optional<ParquetFile> parquet_;
  OutputFile* index_file_ = nullptr;
  std::optional<MegatronIndexWriter> index_;
  OutputFile* mask_file_ = nullptr;
  std::optional<BlockWriter> mask_;
  BorderLog borders_;
  std::uint64_t tokens_ = 0;
};

// Of a closed output. Only a part's files are hashed whole.
ListedFile list_output(const OutputFile& output, bool is_part);

}  // namespace tessera
