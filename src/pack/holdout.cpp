#include "pack/holdout.h"

#include <span>

#include "base/error.h"
#include "base/output_file.h"

namespace tessera::pack {

bool Holdout::takes(const DocumentPart& part) {
  if (!open_) open_.emplace();
  open_->append(as_bytes(part.ids));
  if (!part.ends_document) return false;
  const std::uint64_t content = open_->value();
  open_.reset();
  const std::uint64_t hash = stable_hash(as_bytes(std::span(&content, 1)), seed_);
  const bool is_held_out = static_cast<double>(hash >> 11) * 0x1p-53 < share_;
  ++documents_;
  held_out_ += is_held_out;
  return is_held_out;
}

void Holdout::check() const {
  if (held_out_ == 0 && share_ > 0) {
    fail("none of the {} documents would be held out; raise {}, or try another {}", documents_,
         setting("holdout"), setting("seed"));
  }
  if (held_out_ == documents_ && held_out_ != 0 && share_ < 1) {
    fail("all {} documents would be held out, and none left to train on; lower {}, or try another {}",
         documents_, setting("holdout"), setting("seed"));
  }
}

}  // namespace tessera::pack
