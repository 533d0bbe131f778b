// The one interface to every architecture: ids in, hidden states out. The output head is left to the scorer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/threads.h"
#include "linalg/precision.h"
#include "model/batch.h"
#include "tensor/matrix_view.h"

namespace tessera {

struct ModelInfo {
  std::string path;                          // a folder or a GGUF file
  std::vector<std::string> tokenizer_homes;  // where its tokenizer may be, the first choice first
  std::vector<std::string> files;            // those that decide its results
  std::vector<std::string> indexes;          // those that only list the others
  std::size_t vocabulary = 0;
  std::size_t positions = 0;  // the longest sequence
  std::size_t default_window = 0;
  std::optional<std::uint32_t> bos_token;
  float logit_softcap = 0;               // the scorer applies it; 0 for none
  std::size_t short_context = SIZE_MAX;  // LongRoPE has other frequencies for a longer sequence
  // What its scheme quantizes besides the weights, and we do not: "activations", "kv_cache".
  std::vector<std::string> also_quantizes;
  std::uint64_t bytes = 0;    // of the weights that it uses, as they are stored
  std::uint64_t weights = 0;  // their number
};

// Is told what share of a pass is done, many times a second and on the thread that runs it. It may throw, to
// stop the pass.
using PassProgress = std::function<void(double share)>;

class Model {
 public:
  virtual ~Model() = default;

  virtual const ModelInfo& info() const = 0;

  // [vocabulary, width], with the rows end to end. The logits are a hidden state's products with them.
  virtual MatrixView head() const = 0;

  Batch make_batch() const { return Batch(info().short_context); }

  // How many rows a batch should have, given the memory that all open models share.
  virtual std::size_t pass_rows(std::size_t threads) const = 0;

  // The final hidden states of the batch's outputs, valid until the next call. Their bits depend neither on
  // the batch's other sequences nor on the number of threads. Ids and lengths must be within info().
  virtual MatrixView forward(const Batch& batch, ThreadPool& pool, const PassProgress& progress) = 0;

  // Frees that result, the packed weights and the pages of the files. The next forward() is like the first.
  virtual void release() = 0;
};

// `name` is a checkpoint's or an adapter's folder, a hub name, or a GGUF file. This checks the whole
// checkpoint, but is quick: the weights are not read before the first forward(). `base` replaces the base
// model that an adapter names.
std::unique_ptr<Model> open_model(const std::string& name, Precision precision, const std::string& base = {});

// Whether `name` takes a `base`.
bool is_adapter(const std::string& name);

}  // namespace tessera
