// What the families with experts share.
#include "base/error.h"
#include "model/families/families.h"

namespace tessera {

ExpertsSpec read_experts(const ConfigFile& file, std::string_view width_name) {
  // transformers has three names for their number.
  const char* name = file.has("n_routed_experts")    ? "n_routed_experts"
                     : file.has("num_local_experts") ? "num_local_experts"
                                                     : "num_experts";
  ExpertsSpec experts{.count = file.size(name),
                      .active = file.size("num_experts_per_tok"),
                      .expert = {.module = "mlp.experts",
                                 .width = file.size(width_name),
                                 .activation = file.activation("hidden_act", "silu")}};
  if (experts.active > experts.count)
    fail("{} of {} experts cannot be active; correct one of the two", experts.active, experts.count);
  return experts;
}

RouterSpec read_sigmoid_router(const ConfigFile& file, const std::string& module,
                               const ExpertsSpec& experts) {
  file.require("scoring_func", {"sigmoid"});
  file.require("topk_method", {"noaux_tc"});
  RouterSpec router{
      .module = module,
      .sigmoid = true,
      .correction = module + ".e_score_correction_bias",
      .groups = file.size("n_group", 1),
      .active_groups = file.size("topk_group", 1),
      .normalize = !file.json().contains("norm_topk_prob") || file.flag("norm_topk_prob", false),
      .scale = static_cast<float>(file.positive("routed_scaling_factor", 1))};
  const std::size_t size = experts.count / router.groups;
  if (experts.count % router.groups != 0 || size < 2 || router.active_groups > router.groups ||
      router.active_groups * size < experts.active) {
    fail("n_group and topk_group do not fit {} experts with {} active; correct them", experts.count,
         experts.active);
  }
  return router;
}

}  // namespace tessera
