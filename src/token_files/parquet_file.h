// The rows of a token file in Parquet, gathered into row groups.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "base/temporary_file.h"
#include "tables/table.h"
#include "tokenize/vocabulary.h"

namespace tessera {

class ParquetFile {
 public:
  ParquetFile(OutputFile& output, const std::string& path, std::span<const std::string> kept_names);

  // `kept` holds the document's fields as in TokenBatch, and is read when the document ends.
  void add(std::span<const TokenId> ids, bool ends_document, std::string_view kept);
  void close();

 private:
  struct WaitingGroup {
    std::size_t ids, offsets, fields;  // how many of each
  };

  void end_group(bool is_last);
  void write_group();

  OutputFile& output_;
  std::unique_ptr<IdTableWriter> writer_;
  bool has_fields_;

  // The group that is being gathered.
  Buffer<std::int32_t> ids_;
  Buffer<std::int32_t> offsets_;
  std::string fields_;

  // The last record can still change a field's type, so groups that have fields wait for it here.
  TemporaryFile waiting_;
  std::uint64_t waiting_size_ = 0;
  std::vector<WaitingGroup> waiting_groups_;
};

}  // namespace tessera
