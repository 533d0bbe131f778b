// The masks of a batch file, and the fields that say where the documents of a packed row begin.
#pragma once

#include <optional>

#include "commands/score.h"
#include "tensor/array_file.h"

namespace tessera {

// The tokens that the model was given, if `file` has them in the targets' shape.
std::optional<Tensor> input_ids_in(const ArrayFile& file, const Shape& targets);

// Whether `file` has a mask that says which tokens are trained.
bool has_training_mask(const ArrayFile& file);

// Gives `batch`, which has its targets, the masks and the documents' starts that `file` holds.
void add_row_fields(const ArrayFile& file, const ScoreOptions& options, ScoreBatch& batch);

}  // namespace tessera
