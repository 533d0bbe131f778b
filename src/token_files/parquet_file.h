// The rows of a token file in Parquet, gathered into row groups.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "base/temporary_file.h"
#include "base/write_behind.h"
#include "tables/table.h"
#include "token_files/token_render.h"

namespace tessera {

class ParquetFile {
 public:
  // `encoding` must outlive it, and be settled before the first row.
  ParquetFile(OutputFile& output, const std::string& path, const TokenEncoding& encoding,
              std::span<const std::string> kept_names);

  void add(const TokenBatch& batch, const Fragment& fragment);
  void close(std::string_view origin);

 private:
  // The group that is being gathered. Labels share the offsets of the ids.
  struct Group {
    Buffer<std::int32_t> ids, labels, offsets, seq_lengths, seq_lengths_offsets;
    Buffer<char> fields;

    void for_each(auto visit) {
      for (Buffer<std::int32_t>* values : {&ids, &labels, &offsets, &seq_lengths, &seq_lengths_offsets})
        visit(*values);
      visit(fields);
    }
  };

  void begin_group();
  void end_group(bool is_last);
  void write_group();
  IdTableWriter& writer();

  OutputFile& output_;
  const ArrowLibrary& library_;
  const TokenEncoding& encoding_;
  std::span<const std::string> kept_names_;
  std::unique_ptr<IdTableWriter> writer_;
  Group group_;
  Group leaving_;

  // The last record can still change a field's type, so groups that have fields wait for it here.
  TemporaryFile waiting_;
  std::uint64_t waiting_size_ = 0;
  std::vector<std::size_t> waiting_counts_;  // of each buffer of each group

  WriteBehind writing_;
};

}  // namespace tessera
