// What `eval --baseline` reads from a file. Both ends of the head and of the states are read.
#include "eval/baseline/saved.h"
#include "fuzz/fuzz.h"
#include "support/scratch.h"

namespace tessera::fuzz {
namespace {

void read_both_ends(const MatrixView& matrix) {
  matrix.at(0, 0);
  matrix.at(matrix.rows - 1, matrix.columns - 1);
}

}  // namespace

void saved_baselines(Input input) {
  // No fuzzer guesses a checksum, so the header, the head and the hashes come as fields and are sealed here.
  eval::SavedHeader header;
  input.field().copy(reinterpret_cast<char*>(&header), sizeof header);
  const std::string head(input.field());
  const std::string hashes(input.field());
  header.checksum = header.checksum_with(head, hashes);
  const test::Scratch scratch;
  const std::string path = scratch.write(
      "saved", std::string(as_bytes(std::span(&header, 1))) + head + hashes + std::string(input.rest()));
  if (!eval::is_saved_baseline(path)) return;

  const std::unique_ptr<eval::Baseline> baseline = eval::open_saved_baseline(path);
  read_both_ends(baseline->profile().head);
  baseline->start(header.options);
  baseline->skip({{1, 2}, {1}}, 0);
  baseline->add({{3, 4, 5}, {1, 2}}, 1);
  ThreadPool pool(1);
  const MatrixView states = baseline->take_states(pool, {});
  expect(states.rows == 2 && states.columns == baseline->profile().head.columns, "each target has a state");
  read_both_ends(states);
  baseline->finish();
}

}  // namespace tessera::fuzz
