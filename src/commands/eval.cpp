#include "commands/eval.h"

#include "commands/eval/report.h"
#include "eval/plan.h"
#include "eval/runner.h"
#include "model/model.h"

namespace tessera {

void run_eval(const EvalOptions& options, const CommandContext& context) {
  const std::unique_ptr<Model> model = open_model(options.model, options.scoring.precision);
  const eval::Plan plan(options, model->info());
  eval::Report report(options, plan.vocabulary(), plan.files(), context.color);
  eval::score_units(plan, Shard{}, *model, context,
                    [&](const eval::ScoredUnit& scored) { report.add(scored); });
  report.finish();
}

}  // namespace tessera
