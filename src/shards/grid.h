// How a run is cut up: a row for each shard of the documents or tokens, and a column for each shard of the
// vocabulary. Job arrays and MPI ranks fill the same grid.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/shard.h"
#include "shards/fingerprint.h"

namespace tessera::shards {

constexpr std::uint64_t kMaxShards = 1'000'000;

// Reads "I/N".
Shard parse_shard(std::string_view text);

struct Cell {
  Shard rows;
  Shard vocabulary;

  // Cells are numbered along the rows.
  static Cell numbered(std::uint64_t number, std::uint64_t rows, std::uint64_t columns) {
    return {{number / columns, rows}, {number % columns, columns}};
  }
  std::uint64_t number() const { return rows.index * vocabulary.count + vocabulary.index; }
  bool is_valid() const;

  // As on a command line: "--shard 1/4 --vocab-shard 0/2".
  std::string flags() const;

  // `pattern` with each {shard} replaced by number(), in five digits.
  std::string path_from(std::string pattern) const;
};

// What a part says of itself.
struct PartLabel {
  std::string command;
  Fingerprint fingerprint;
  Cell cell;
};

template <>
struct Members<PartLabel> {
  static void list(auto& each, auto& label) {
    each(label.command, label.fingerprint, label.cell.rows.index, label.cell.rows.count,
         label.cell.vocabulary.index, label.cell.vocabulary.count);
  }
};

// Whether a part that was found may stand for the one that is wanted, under --resume.
inline bool is_up_to_date(const PartLabel& found, const PartLabel& wanted) {
  return pack(found) == pack(wanted);
}

struct NamedPart {
  std::string name;
  PartLabel label;
};

// Fails, naming both, unless the parts are of one run.
void require_same_run(const NamedPart& part, const NamedPart& other);

// Puts parts in the order of their cells. Fails, by name, on one that is foreign, doubled or missing, or
// whose inputs may have changed.
void arrange(std::vector<NamedPart>& parts, bool ignore_times);

}  // namespace tessera::shards
