// All the outputs of one run, which appear under their names together or not at all.
//
//   Outputs outputs(inputs);
//   outputs.open("train.bin").write(bytes);
//   outputs.commit();
//
// docs/command-line.md says what users can rely on, and what is durable when.
#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/output_file.h"

namespace tessera {

using Paths = std::vector<std::string>;

Paths join_paths(std::initializer_list<std::span<const std::string>> lists);

// Fails if `output` is the same file as one of `inputs`, in which "-" is standard input.
void refuse_overwriting_inputs(const std::string& output, std::span<const std::string> inputs);

// Outputs that a program wants in memory, by their paths. Standard output is "-".
using MemoryFiles = std::map<std::string, std::string>;

class Renames;

class Outputs {
 public:
  // `inputs` are the files that the run reads, which no output may replace. The paths that `memory` has are
  // written there.
  explicit Outputs(Paths inputs = {}, MemoryFiles* memory = nullptr)
      : inputs_(std::move(inputs)), memory_(memory) {}
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;

  void protect(const Paths& more_inputs) {
    inputs_.insert(inputs_.end(), more_inputs.begin(), more_inputs.end());
  }

  // For a shard's part, which another run will trust: its files are hashed as they are written, and even a
  // single one is synced. Call it before open().
  void make_part() { is_part_ = true; }

  // Standard output is "" or "-". The file opened first is the first to go and the last to appear, so open
  // first what readers cannot do without: a manifest, a summary, or the ids of a Megatron pair.
  OutputFile& open(const std::string& path);

  // For a file that describes another, and that readers check against it. Beside a lone file it needs no
  // sync.
  OutputFile& open_description(const std::string& path) { return *(description_ = &open(path)); }

  // `find` lists the files of an earlier run that must not outlive this one, or refuses to replace them. It
  // is asked now, and again in commit() when no other run can interfere.
  void remove_stale(std::function<Paths()> find);

  // For a set of files that a loader finds by a pattern, and so would take with some of them missing. While
  // the set is being replaced, a file that no loader accepts stands at `path`, which that pattern should
  // match.
  void mark_while_unfinished(const std::string& path);

  // Whether no input and no output is a stream, so that the run can be discarded and made again.
  bool can_start_over() const;
  // Without this call the outputs are discarded.
  void commit();

 private:
  Paths find_stale() const;
  void replace_files(const std::vector<OutputFile*>& files, const Paths& stale, bool syncs,
                     Renames& renames) const;

  Paths inputs_;
  MemoryFiles* memory_;
  bool is_part_ = false;
  std::deque<OutputFile> files_;
  OutputFile* description_ = nullptr;
  std::deque<OutputFile> marks_;
  std::shared_ptr<HiddenNames> hidden_names_ = std::make_shared<HiddenNames>();
  std::vector<std::function<Paths()>> stale_finders_;
  std::set<std::string> claimed_paths_;
  std::map<std::pair<dev_t, ino_t>, bool> is_replaced_;  // of each existing file that an output leads to
};

}  // namespace tessera
