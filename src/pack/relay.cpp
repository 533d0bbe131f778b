#include "pack/relay.h"

#include <utility>

namespace tessera::pack {

void Relay::add(const DocumentPart& part, bool is_held_out) {
  const Coding coding = part.has_labels ? Coding::labelled : Coding::u32;
  const bool was_open = std::exchange(is_open_, !part.ends_document);
  tokens_ += part.ids.size();
  if (destinations_.size() > 1 && is_open_) {
    coded_.clear();
    store_ids(part, coding, coded_);
    return waiting_.append(PaddedText(coded_));
  }

  TokenBatch& batch = batches_[is_held_out];
  if (destinations_.size() > 1 && was_open) {
    waiting_.replay([&](std::string_view bytes) {
      load_ids(bytes, coding, batch);
      end_fragment(part, false, is_held_out);
    });
    waiting_.clear();
  }
  if (part.has_labels) {
    batch.mark_trained();
    batch.trained.append({part.trained, part.ids.size()});
  }
  batch.ids.append(part.ids);
  end_fragment(part, part.ends_document, is_held_out);
  if (part.ends_document)
    destinations_[is_held_out].place(documents_++, std::exchange(tokens_, 0), part.has_labels);
}

void Relay::end_fragment(const DocumentPart& part, bool ends_document, bool is_held_out) {
  TokenBatch& batch = batches_[is_held_out];
  batch.fragments.push_back({.ids_begin = batch.fragments.empty() ? 0 : batch.fragments.end()[-1].ids_end,
                             .ids_end = batch.ids.size(),
                             .starts_document = !std::exchange(is_begun_in_output_, !ends_document),
                             .ends_document = ends_document,
                             .has_labels = part.has_labels});
  if (destinations_[0].keeps_fields()) batch.kept.push_back(part.kept);

  // Only a batch's last fragment may leave a document open.
  if (!ends_document) flush(is_held_out);
}

void Relay::flush() {
  for (const Destination& destination : destinations_) flush(destination.is_holdout());
}

void Relay::flush(bool is_held_out) {
  TokenBatch& batch = batches_[is_held_out];
  if (batch.fragments.empty()) return;
  if (!batch.trained.empty()) batch.mark_trained();
  Destination& destination = destinations_[is_held_out];
  destination.arrange(batch);
  destination.render(batch, 0);
  destination.write(batch, 0);
  batch.clear();
}

}  // namespace tessera::pack
