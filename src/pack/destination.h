// One output of `pack`: the writer, the shape of its rows, and a count of what it was given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "pack/row_cutter.h"
#include "pack/settings.h"
#include "token_files/token_writer.h"

namespace tessera::pack {

class Destination {
 public:
  struct Padding {
    std::uint64_t row_length;
    TokenId id;
  };

  Destination(Outputs& outputs, const TokenOutputOptions& options, const RowRule& rows,
              const TokenOrigin& origin, std::size_t slots, bool is_holdout, PlacementListener listener);

  bool is_holdout() const { return is_holdout_; }
  bool fits() const { return fits_; }
  bool keeps_fields() const { return keeps_fields_; }
  const std::optional<Padding>& padding() const { return padding_; }

  // Fails if the document's labels would be lost here.
  void check_labels(const TokenBatch& batch, const Fragment& fragment) {
    writer_.check_mask(batch, fragment);
  }

  // Says before the first batch that some documents have labels. All get them, if the output can hold them.
  void expect_labels();
  bool has_labels() const { return has_labels_; }

  // Notes the next document, or the next part of one, and the end of a fitted row.
  void place(std::uint64_t document, std::uint64_t tokens, bool has_labels) {
    if (listener_) listener_({document, is_holdout_, position_, tokens});
    if (cutter_) cutter_->count(position_, tokens, has_labels);
    totals_.documents += !fits_;
    position_ += tokens;
  }
  void place_padding();

  // Each batch is arranged in order, then rendered on any thread, then written in order.
  void arrange(TokenBatch& batch);
  void render(const TokenBatch& batch, std::size_t slot);
  void write(const TokenBatch& batch, std::size_t slot);

  // `bos_eos` is what the manifest is to say that all documents have.
  void finish(const BosEos& bos_eos, Log& log);

  OutputTotals& totals() { return totals_; }

 private:
  void report(Log& log) const;

  std::optional<Padding> padding_;
  TokenWriter writer_;
  std::string name_;
  bool is_holdout_;
  bool fits_;
  bool keeps_fields_;
  bool has_labels_ = false;
  std::uint64_t row_length_;
  std::optional<RowCutter> cutter_;
  FragmentCounter counter_;
  PlacementListener listener_;
  std::uint64_t position_ = 0;
  OutputTotals totals_;
  std::uint64_t untrained_documents_ = 0;

  struct Counts {
    std::uint64_t trained_tokens;
    std::uint64_t untrained_documents;
  };
  std::vector<Counts> counts_;  // of the batch in each slot
};

// The main output, and then the one for held-out documents if there is one.
using Destinations = std::deque<Destination>;

}  // namespace tessera::pack
