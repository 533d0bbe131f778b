// All the outputs of one run, which appear under their names together or not at all.
//
//   Outputs outputs(inputs);
//   outputs.open("train.bin").write(bytes);
//   outputs.commit();
#pragma once

#include <deque>
#include <initializer_list>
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

class Outputs {
 public:
  // `inputs` are the files that the run reads, which no output may replace.
  explicit Outputs(Paths inputs = {}) : inputs_(std::move(inputs)) {}
  void protect(const Paths& more_inputs) {
    inputs_.insert(inputs_.end(), more_inputs.begin(), more_inputs.end());
  }

  // Standard output is "" or "-". Files appear in the reverse of the order of opening, so open a summary or
  // a manifest first: whoever sees it then finds the rest.
  OutputFile& open(const std::string& path);

  // Has commit() remove a file of an earlier run.
  void remove(const std::string& path);

  // Without this call the outputs are discarded.
  void commit();

 private:
  Paths inputs_;
  Paths stale_;
  std::deque<OutputFile> files_;
  std::set<std::string> claimed_;
};

}  // namespace tessera
