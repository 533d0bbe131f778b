// The partial result of `count`, `score` or `eval`. The same bytes go to a file or to another MPI rank.
//
//   header   "TESSPART", and the version, which is 4
//   records  for each its length, its content, and the content's XXH3, seeded with the previous record's hash
//            or for the first with the version minus 1
//   trailer  the last hash again, and "PARTENDS"
//
// Numbers are little-endian u64 with no padding, and a string or a list is a count followed by its items. The
// first record is the PartLabel, and the second the head, which tells `merge` how to finish the job. The
// `Members` lists in src/commands give the fields of heads and records. Each version has only added fields at
// their ends, which an older part is read as having empty.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.h"
#include "shards/grid.h"

namespace tessera::shards {

using ByteSink = std::function<void(std::string_view)>;

// By its first bytes.
bool is_part_file(std::string_view bytes);

class PartWriter {
 public:
  PartWriter(ByteSink sink, const PartLabel& label, std::string_view head);

  void add(std::string_view record);

  // Without this call the part counts as cut short.
  void finish();

 private:
  ByteSink sink_;
  std::string unwritten_;
  std::uint64_t checksum_;
};

// Gives an older part's head and records in today's form. Its errors do not name the part: the caller adds
// the place.
class PartReader {
 public:
  // Checks the version, and that the end is there. `bytes` must outlive the reader.
  explicit PartReader(std::string_view bytes);

  const PartLabel& label() const { return label_; }
  std::string_view head() const { return head_; }

  // The next record, with its checksum checked, or nothing after the last. It lasts until the next call.
  std::optional<std::string_view> next();

 private:
  std::string_view take_record();

  Unpacker records_;
  std::uint64_t checksum_;
  std::uint64_t last_checksum_ = 0;
  PartLabel label_;
  std::string head_;
  std::string added_to_records_;
  std::string migrated_;
};

// Whether `path` holds the wanted part, whole and undamaged.
bool has_finished_part(const std::string& path, const PartLabel& wanted, Log& log);

}  // namespace tessera::shards
