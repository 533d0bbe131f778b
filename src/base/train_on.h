// The user's choice of the tokens that are trained.
#pragma once

#include <cstdint>

namespace tessera {

// Which tokens of a conversation are trained. `all` also drops the labels that a document came with.
enum class TrainOn : std::uint8_t { assistant, last, all };

}  // namespace tessera
