// The part of a layer that looks across tokens. Each kind is a spec here, and a file that opens it. Names are
// those of transformers, and follow the spec's `module`.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "model/residual.h"

namespace tessera {

class Mixer {
 public:
  virtual ~Mixer() = default;

  // A row for each row of the batch, whose bits depend only on that row and its ancestors.
  virtual Rows mix(const Step& step) const = 0;

  // Takes those rows back to the residual stream.
  virtual const Linear& output() const = 0;
};

struct AttentionSpec {
  std::string module = "self_attn";
  std::vector<std::string> query_key_value = {"q_proj", "k_proj", "v_proj"};  // or one that fuses them
  std::string out = "o_proj";
  std::string query_norm;  // empty for none
  std::string key_norm;
  bool bias = false;  // of queries, keys and values
  bool out_bias = false;

  std::size_t heads = 0;
  std::size_t key_value_heads = 0;
  std::size_t head_width = 0;
  bool fused_by_head = false;  // the fused module gives each head's query, key and value in turn
  bool norm_each_head = true;  // otherwise the norms span all heads
  Rope rope;
  double divisor = 1;      // of the products of queries and keys
  float softcap = 0;       // 0 for none
  std::size_t window = 0;  // how many tokens each one sees, itself included; 0 for all
};

using MixerSpec = std::variant<AttentionSpec>;

std::unique_ptr<Mixer> open_mixer(const AttentionSpec& spec, const Modules& layer);

}  // namespace tessera
