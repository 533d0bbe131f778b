// The part of a layer that looks across tokens. Each kind is a spec here, and a file that opens it. Names are
// those of transformers, and follow the spec's `module`.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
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

  bool gated = false;  // each head's query is followed by a gate for its output
  bool has_sinks = false;
  bool norm_values = false;     // by a norm without weights
  bool keys_as_values = false;  // before their norm and RoPE
  float clip = 0;               // bounds queries, keys and values; 0 for none
  float query_growth = 0;       // queries grow by this * log(1 + position / growth_period), as in Llama 4
  std::size_t growth_period = 1;

  std::optional<std::size_t> shared_by;  // the layer whose keys and values this one and others use
  bool queries_only = false;             // that layer is an earlier one
};

// DeepSeek's attention, whose queries, keys and values come through narrow bottlenecks.
struct LatentAttentionSpec {
  std::size_t heads = 0;
  std::size_t query_rank = 0;  // 0 for no bottleneck
  std::size_t key_value_rank = 0;
  std::size_t plain_width = 0;   // of a head of queries or keys. The part that RoPE turns follows it.
  std::size_t rotary_width = 0;  // All heads of keys share that part.
  std::size_t value_width = 0;
  bool bias = false;
  Rope rope;
  double divisor = 1;
};

// LFM2's gated short convolution.
struct ConvolutionSpec {
  std::size_t taps = 0;
  bool bias = false;
};

// Gated DeltaNet: each head of values keeps a matrix that maps keys to values, and corrects it at each token.
struct DeltaRuleSpec {
  std::size_t key_heads = 0;
  std::size_t value_heads = 0;
  std::size_t key_width = 0;  // of one head
  std::size_t value_width = 0;
  std::size_t taps = 0;
  Activation activation = Activation::silu;
  bool fused_by_head = false;  // two modules, which give all that belongs to each head of keys in turn
  bool as_in_gguf = false;     // head i of values goes with head i % key_heads, and A_log holds -exp(A_log)
};

struct Mamba2Spec {
  std::string module;
  std::size_t heads = 0;
  std::size_t head_width = 0;
  std::size_t groups = 0;  // of heads that share B and C
  std::size_t state_width = 0;
  std::size_t taps = 0;
  bool bias = false;
  bool convolution_bias = false;
  Activation activation = Activation::silu;
  bool norm_each_group = false;
  float least_step = 0;
  float greatest_step = std::numeric_limits<float>::infinity();
};

using MixerSpec = std::variant<std::monostate, AttentionSpec, LatentAttentionSpec, ConvolutionSpec,
                               DeltaRuleSpec, Mamba2Spec>;

inline std::unique_ptr<Mixer> open_mixer(std::monostate, const Modules&) { return nullptr; }
std::unique_ptr<Mixer> open_mixer(const AttentionSpec& spec, const Modules& layer);
std::unique_ptr<Mixer> open_mixer(const LatentAttentionSpec& spec, const Modules& layer);
std::unique_ptr<Mixer> open_mixer(const ConvolutionSpec& spec, const Modules& layer);
std::unique_ptr<Mixer> open_mixer(const DeltaRuleSpec& spec, const Modules& layer);
std::unique_ptr<Mixer> open_mixer(const Mamba2Spec& spec, const Modules& layer);

}  // namespace tessera
