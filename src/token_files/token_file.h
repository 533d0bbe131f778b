// One token file that is being written, with its header or its index.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/block_writer.h"
#include "base/output_file.h"
#include "streams/spool.h"
#include "token_files/megatron_index.h"
#include "token_files/token_render.h"

namespace tessera {

class TokenFile {
 public:
  // For `megatron`, the path is the pair's prefix.
  TokenFile(const std::string& path, InputPaths inputs, const TokenEncoding& encoding);

  static std::vector<std::string> paths_of(const std::string& path, TokenFormat format);

  std::uint64_t tokens() const { return tokens_; }

  void write(std::span<const Fragment> fragments, const RenderedTokens& rendered);

  // Completes the file, still under no visible name, and frees what writing needed.
  void close();
  void commit();

 private:
  struct Pending {
    BlockWriter blocks;
    Spool offsets;
    std::optional<MegatronIndexWriter> index;
  };

  std::string header() const;

  TokenEncoding encoding_;
  std::vector<std::string> paths_;
  OutputFile data_;
  std::optional<OutputFile> index_file_;
  std::unique_ptr<Pending> pending_{new Pending{BlockWriter(data_)}};
  std::uint64_t tokens_ = 0;
};

}  // namespace tessera
