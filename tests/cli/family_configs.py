"""The configs of tiny checkpoints: one of every family, and one for each feature of its config."""

SIZES = {
    "vocab_size": 97,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 256,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": None,
}
GROUPED = {"num_key_value_heads": 2}
GEMMA = {**GROUPED, "head_dim": 24, "sliding_window": 37, "query_pre_attn_scalar": 24}
ONE_SLIDES = ["sliding_attention", "full_attention"]
ONE_RECURS = ["linear_attention", "full_attention"]
TWO_ACTIVE = {**GROUPED, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN_EXPERTS = {**TWO_ACTIVE, "num_experts": 6}
DEEPSEEK = {**TWO_ACTIVE, "n_routed_experts": 8, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
EXPERT_GROUPS = {"n_group": 4, "topk_group": 2}
DELTA_RULE = {
    **GROUPED,
    "head_dim": 32,
    "full_attention_interval": 2,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 12,
    "linear_value_head_dim": 72,
}
DELTA_EXPERTS = {**DELTA_RULE, **QWEN_EXPERTS, "shared_expert_intermediate_size": 40}
GEMMA4 = {
    **GROUPED,
    "num_hidden_layers": 4,
    "layer_types": 2 * ONE_SLIDES,
    "sliding_window": 37,
    "head_dim": 8,
    "global_head_dim": 16,
    "hidden_size_per_layer_input": 0,
    "vocab_size_per_layer_input": 97,
    "num_kv_shared_layers": 0,
}
MISTRAL_YARN = {
    "rope_type": "yarn",
    "factor": 4.0,
    "original_max_position_embeddings": 64,
    "rope_theta": 900.0,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
}
MULTIPLIERS = {
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.4,
    "attention_multiplier": 0.1,
    "logits_scaling": 2.5,
}
FAMILIES = {
    "llama": {},
    "mistral": {**GROUPED, "sliding_window": None},
    "qwen2": {**GROUPED, "sliding_window": 20, "max_window_layers": 1},
    "qwen3": {**GROUPED, "head_dim": 32},
    "gemma2": GEMMA,
    "gemma3_text": {**GEMMA, "sliding_window_pattern": 2},
    "phi3": GROUPED,
    "olmo2": GROUPED,
    "gpt_neox": {},
    "gpt2": {"n_inner": 96},
    "granite": {**GROUPED, "attention_multiplier": 0.25},
    "ministral": {**GROUPED, "head_dim": 16, "sliding_window": 30},
    "ministral3": {
        **GROUPED,
        "head_dim": 16,
        "rope_parameters": {**MISTRAL_YARN, "llama_4_scaling_beta": 0.0},
    },
    "olmo3": {**GROUPED, "sliding_window": 37, "num_hidden_layers": 4},
    "smollm3": {**GROUPED, "no_rope_layer_interval": 2},
    "mixtral": {**GROUPED, "num_local_experts": 4, "num_experts_per_tok": 2},
    "olmoe": {**GROUPED, "num_experts": 5, "num_experts_per_tok": 3},
    "qwen3_moe": QWEN_EXPERTS,
    "gpt_oss": {
        **GROUPED,
        "head_dim": 16,
        "sliding_window": 37,
        "intermediate_size": 64,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
    },
    "glm4_moe": DEEPSEEK,
    "qwen3_5_text": DELTA_RULE,
    "qwen3_5_moe_text": DELTA_EXPERTS,
    "qwen3_next": DELTA_EXPERTS,
    "lfm2": {**GROUPED, "full_attn_idxs": [0], "block_multiple_of": 16},
    "gemma4_text": GEMMA4,
    "deepseek_v3": {
        **DEEPSEEK,
        "num_key_value_heads": 4,
        "q_lora_rank": 24,
        "kv_lora_rank": 20,
        "qk_nope_head_dim": 12,
        "qk_rope_head_dim": 8,
        "v_head_dim": 10,
    },
    "nemotron_h": {
        **GROUPED,
        "num_hidden_layers": 4,
        "hybrid_override_pattern": "M*M-",
        "head_dim": 16,
        "mamba_num_heads": 4,
        "mamba_head_dim": 10,
        "n_groups": 2,
        "ssm_state_size": 6,
        "chunk_size": 32,
    },
    "granitemoehybrid": {
        **GROUPED,
        "layer_types": ["mamba", "attention"],
        "attention_multiplier": 0.25,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "shared_intermediate_size": 40,
        "mamba_n_heads": 8,
        "mamba_d_state": 6,
        "mamba_chunk_size": 32,
    },
    "gemma3": {**GEMMA, "sliding_window_pattern": 2},
    "gemma4": {
        **GEMMA4,
        "final_logit_softcapping": 3.0,
        "use_bidirectional_attention": "vision",
        "pad_token_id": 0,
    },
    "mistral3": {**GROUPED, "model_type": "mistral", "sliding_window": None},
    "qwen2_5_vl": {**GROUPED, "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}},
    "qwen3_vl": {
        **GROUPED,
        "head_dim": 16,
        "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2], "mrope_interleaved": True},
    },
    "qwen3_vl_moe": {
        **QWEN_EXPERTS,
        "moe_intermediate_size": 24,
        "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2]},
    },
    "qwen3_5": DELTA_RULE,
    "qwen3_5_moe": DELTA_EXPERTS,
}

# A multimodal family has its fields in text_config, beside this vision_config.
TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "head_dim": 8,
}
QWEN_TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "depth": 1,
    "num_heads": 2,
    "out_hidden_size": 64,
    "deepstack_visual_indexes": [],
}
TOWERS = {"gemma3": TOWER, "gemma4": None, "mistral3": TOWER}
TOWERS |= dict.fromkeys(["qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"], QWEN_TOWER)

LINEAR = {"rope_type": "linear", "factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = {**YARN, "rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONGROPE = {"type": "longrope", "short_factor": [1 + i / 4 for i in range(8)], "long_factor": [9.0] * 8}
ALL_ATTEND = {"layer_types": ["attention", "attention"], "position_embedding_type": "rope"}

# A case is a family, or "family/feature". Most are spelled as transformers 4 wrote them.
FEATURES = {
    "llama/grouped": GROUPED,
    "llama/one-key-head": {"num_key_value_heads": 1},
    "llama/head-width": {"head_dim": 10},
    "llama/attention-bias": {"attention_bias": True},
    "llama/mlp-bias": {"mlp_bias": True},
    "llama/tied": {"tie_word_embeddings": True},
    "llama/epsilon": {"rms_norm_eps": 0.1},
    "llama/gelu": {"hidden_act": "gelu"},
    "llama/theta": {"rope_theta": 500.0},
    "llama/linear": {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "llama/llama3": {"rope_scaling": LLAMA3},
    "llama/yarn": {"rope_scaling": YARN},
    "llama/yarn-betas": {"rope_scaling": {**YARN, "beta_fast": 4, "beta_slow": 0.5, "truncate": False}},
    "llama/yarn-mscale": {"rope_scaling": {**YARN, "mscale": 2.0, "mscale_all_dim": 0.5}},
    "llama/yarn-attention": {"rope_scaling": {**YARN, "attention_factor": 0.8}},
    "llama/dynamic": {"rope_scaling": {"type": "dynamic", "factor": 2.0}, "rope_theta": 900.0},
    "llama/parameters": {"rope_parameters": {**LLAMA3, "rope_theta": 700.0}},
    "mistral/sliding": {"sliding_window": 70},
    "mistral/sees-itself": {"sliding_window": 1},
    "mistral/layer-types": {"sliding_window": 30, "layer_types": ONE_SLIDES, "head_dim": 16},
    "qwen2/sliding": {"use_sliding_window": True},
    "qwen2/layer-types": {"use_sliding_window": True, "layer_types": ONE_SLIDES},
    "qwen2/yarn": {"rope_scaling": YARN},
    "qwen3/attention-bias": {"attention_bias": True},
    "qwen3/sliding": {"use_sliding_window": True, "sliding_window": 64, "max_window_layers": 0},
    "gemma2/attention-cap": {"attn_logit_softcapping": 2.0},
    "gemma2/logit-cap": {"final_logit_softcapping": 3.0},
    "gemma2/no-caps": {"attn_logit_softcapping": None, "final_logit_softcapping": None},
    "gemma2/query-scalar": {"query_pre_attn_scalar": 50},
    "gemma2/untied": {"tie_word_embeddings": False},
    "gemma3_text/pattern": {"sliding_window_pattern": 6},
    "gemma3_text/thetas": {"rope_theta": 3000.0, "rope_local_base_freq": 200.0},
    "gemma3_text/linear": {"rope_scaling": LINEAR},
    "gemma3_text/logit-cap": {"final_logit_softcapping": 3.0},
    "gemma3_text/parameters": {
        "layer_types": ONE_SLIDES[::-1],
        "rope_parameters": {
            "full_attention": {**LINEAR, "rope_theta": 5000.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
        },
    },
    "phi3/sliding": {"sliding_window": 45},
    "phi3/partial": {"partial_rotary_factor": 0.75},
    "phi3/longrope": {"rope_scaling": LONGROPE, "original_max_position_embeddings": 160},
    "olmo2/attention-bias": {"attention_bias": True},
    "gpt_neox/sequential": {"use_parallel_residual": False},
    "gpt_neox/rotary": {"rotary_pct": 0.5, "rotary_emb_base": 400},
    "gpt_neox/linear": {"rope_scaling": LINEAR},
    "gpt_neox/no-bias": {"attention_bias": False},
    "gpt_neox/tied": {"tie_word_embeddings": True},
    "phi3/longrope-long": {"rope_scaling": LONGROPE, "original_max_position_embeddings": 149},
    "granite/multipliers": MULTIPLIERS,
    "granite/biases": {"attention_bias": True, "mlp_bias": True},
    "ministral/layer-types": {"layer_types": ONE_SLIDES},
    "ministral3/query-growth": {"rope_parameters": {**MISTRAL_YARN, "llama_4_scaling_beta": 0.3}},
    "ministral3/sliding": {"sliding_window": 30},
    "olmo3/yarn": {"rope_scaling": YARN, "rope_theta": 500000},
    "olmo3/layer-types": {"layer_types": 2 * ONE_SLIDES},
    "smollm3/no-rope-layers": {"no_rope_layers": [0, 1]},
    "smollm3/sliding": {"use_sliding_window": True, "sliding_window": 30},
    "mixtral/sliding": {"sliding_window": 30},
    "olmoe/normalized": {"norm_topk_prob": True},
    "olmoe/clip": {"clip_qkv": 0.8},
    "qwen3_moe/normalized": {"norm_topk_prob": True},
    "qwen3_moe/dense-layers": {"mlp_only_layers": [1]},
    "qwen3_moe/sparse-step": {"decoder_sparse_step": 2},
    "qwen3_moe/sliding": {"use_sliding_window": True, "sliding_window": 30},
    "gpt_oss/layer-types": {"layer_types": ONE_SLIDES[::-1]},
    "gpt_oss/yarn": {"rope_scaling": {**YARN, "truncate": False}},
    "gpt_oss/no-bias": {"attention_bias": False},
    "glm4_moe/groups": EXPERT_GROUPS,
    "glm4_moe/weights": {"norm_topk_prob": False, "routed_scaling_factor": 1.5, "n_shared_experts": 2},
    "glm4_moe/attention": {"use_qk_norm": True, "attention_bias": True, "partial_rotary_factor": 0.25},
    "qwen3_5_text/layer-types": {"layer_types": ONE_RECURS[::-1]},
    "qwen3_5_text/shapes": {"linear_num_key_heads": 4, "linear_conv_kernel_dim": 2, "attention_bias": True},
    "qwen3_5_text/yarn": {
        "rope_parameters": {**YARN, "partial_rotary_factor": 0.5, "mrope_section": [4, 2, 2]}
    },
    "qwen3_next/unnormalized": {"norm_topk_prob": False, "mlp_only_layers": [0]},
    "lfm2/convolution": {"conv_bias": True, "conv_L_cache": 5, "layer_types": ["conv", "full_attention"]},
    "lfm2/width": {"block_ff_dim": 100, "block_ffn_dim_multiplier": 1.3},
    "lfm2/unadjusted": {"block_auto_adjust_ff_dim": False, "norm_eps": 0.1, "tie_embedding": False},
    "gemma4_text/layer-inputs": {"hidden_size_per_layer_input": 12},
    "gemma4_text/shared-keys": {"num_kv_shared_layers": 2, "use_double_wide_mlp": True},
    "gemma4_text/keys-as-values": {"attention_k_eq_v": True, "num_global_key_value_heads": 1},
    "gemma4_text/experts": {
        "enable_moe_block": True,
        "num_experts": 6,
        "top_k_experts": 2,
        "moe_intermediate_size": 24,
    },
    "gemma4_text/rope": {
        "rope_parameters": {
            "full_attention": {
                "rope_type": "proportional",
                "partial_rotary_factor": 0.5,
                "rope_theta": 900.0,
                "factor": 2.0,
            },
            "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
        }
    },
    "deepseek_v3/groups": EXPERT_GROUPS,
    "deepseek_v3/plain-queries": {"q_lora_rank": None},
    "deepseek_v3/attention": {"rope_interleave": False, "attention_bias": True, "rms_norm_eps": 0.1},
    "deepseek_v3/yarn": {"rope_scaling": {**YARN, "mscale": 1.0, "mscale_all_dim": 0.7}},
    "nemotron_h/experts": {
        **TWO_ACTIVE,
        "hybrid_override_pattern": "ME*M",
        "n_routed_experts": 6,
        "moe_shared_expert_intermediate_size": 40,
        "routed_scaling_factor": 2.5,
    },
    "nemotron_h/biases": {"use_bias": True, "use_conv_bias": False, "mlp_bias": True},
    "nemotron_h/least-step": {"time_step_min": 0.5, "time_step_max": 0.9},
    "granitemoehybrid/multipliers": MULTIPLIERS,
    "granitemoehybrid/dense": {
        "num_local_experts": 0,
        "num_experts_per_tok": 0,
        "position_embedding_type": "rope",
    },
    "granitemoehybrid/attention": ALL_ATTEND,
    "granitemoehybrid/dense-attention": {**ALL_ATTEND, "num_local_experts": 0, "num_experts_per_tok": 0},
    "granitemoehybrid/mamba": {"mamba_n_groups": 2, "mamba_proj_bias": True, "time_step_limit": [0.3, 1.0]},
    "mistral3/ministral3": {
        "model_type": "ministral3",
        "head_dim": 16,
        "rope_parameters": {**MISTRAL_YARN, "llama_4_scaling_beta": 0.3},
    },
}

# Fields that transformers does not follow, or that say the same twice, and the case that they leave as it is.
INERT = {
    "llama/attn-factor": ("llama/yarn", {"rope_scaling": {**YARN, "attn_factor": 0.8}}),
    "llama/both-ropes": (
        "llama/linear",
        {
            "rope_scaling": {"type": "linear", "factor": 4},
            "rope_parameters": {**LINEAR, "rope_theta": 10000.0},
        },
    ),
    "gpt_neox/usual-names": ("gpt_neox", {"rope_theta": 300.0, "partial_rotary_factor": 0.5}),
    "phi3/layer-types": ("phi3/sliding", {"sliding_window": 45, "layer_types": ONE_SLIDES}),
}
CHANGES = FEATURES | {case: fields for case, (_, fields) in INERT.items()}
CASES = [*FAMILIES, *CHANGES]


def config_of(case):
    family = case.split("/")[0]
    fields = {**SIZES, **FAMILIES[family], **CHANGES.get(case, {})}
    if family in TOWERS:
        return {"model_type": family, "text_config": fields, "vision_config": TOWERS[family]}
    return {"model_type": family, **fields}
