#include "pack/packer.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "pack/document_cutter.h"
#include "pack/gather.h"
#include "pack/holdout.h"
#include "pack/mixture.h"
#include "pack/relay.h"
#include "pack/shuffle.h"

namespace tessera::pack {
namespace {

class Packer {
 public:
  Packer(std::span<const Source> sources, const Settings& settings, Outputs& outputs, const Context& context)
      : sources_(sources), settings_(settings), context_(context) {
    const auto add_destination = [&](const TokenOutputOptions& options) {
      destinations_.emplace_back(outputs, options, settings.rows, settings.origin,
                                 pipeline_slots(context.pool), !destinations_.empty(), settings.on_placement);
    };
    if (settings.rows.fit && settings.rows.is_pad_guessed) unseen_pad_ = settings.rows.pad_id;
    add_destination(settings.output);
    if (!settings.holdout) return;
    add_destination(settings.holdout_output);
    holdout_.emplace(*settings.holdout, settings.seed);
  }

  Summary run() {
    is_mixture() || settings_.shuffle || settings_.rows.fit ? reorder() : stream();
    for (Destination& destination : destinations_)
      destination.finish(bos_eos_.value_or(BosEos()), context_.log);
    report_repeats();
    if (holdout_) summary_.holdout = destinations_[1].totals();
    summary_.output = destinations_[0].totals();
    return std::move(summary_);
  }

 private:
  bool is_mixture() const { return sources_[0].share || settings_.tokens; }

  void stream() {
    Relay relay(destinations_);
    read_sources([&](const TokenReader& /*reader*/, const DocumentPart& part,
                     bool is_held_out) { relay.add(part, is_held_out); },
                 [&] { relay.flush(); });
  }

  void reorder() {
    ByteStore bytes(settings_.output.path, settings_.memory.run_bytes);
    DocumentStore store(bytes, narrowest_dtype(settings_.origin.vocabulary_size),
                        destinations_[0].keeps_fields());
    std::pair<const TokenReader*, std::uint32_t> file;
    const auto add = [&](const TokenReader& reader, const DocumentPart& part, bool is_held_out) {
      if (file != std::pair(&reader, part.file)) store.begin_file(reader.layout(part.file));
      file = {&reader, part.file};
      store.add(part, is_held_out);
    };
    read_sources(add, [] {});
    for (Destination& destination : destinations_) {
      if (store.has_labels()) destination.expect_labels();
      if (unseen_pad_ && destination.padding() && store.size() != 0) {
        fail(
            "the input names no tokenizer, and lacks GPT-2's EOS token {}, which would pad its rows; give {} "
            "or {}",
            *unseen_pad_, setting("tokenizer"), setting("pad_id"));
      }
    }
    const Buffer<std::uint64_t> order = choose_order(store);
    const Plan plan = settings_.rows.fit ? plan_fitted_rows(store, order, settings_.rows, settings_.seed,
                                                            destinations_, context_.pool)
                                         : plan_documents(store, order, destinations_);
    gather(bytes, plan, destinations_, settings_.memory, settings_.output.path, context_);
  }

  Buffer<std::uint64_t> choose_order(const DocumentStore& store) {
    if (!is_mixture()) {
      if (settings_.shuffle) return shuffled(store.size(), settings_.seed, context_.pool);
      Buffer<std::uint64_t> order(store.size());
      std::iota(order.begin(), order.end(), 0);
      return order;
    }
    Buffer<std::uint64_t> copies = mix(store);
    if (!settings_.shuffle) return copies;
    Buffer<std::uint64_t> order = shuffled(copies.size(), settings_.seed, context_.pool);
    for (std::uint64_t& number : order) number = copies[number];
    return order;
  }

  Buffer<std::uint64_t> mix(const DocumentStore& store) {
    Buffer<std::uint64_t> copies =
        mixed(store, shares_, settings_.tokens, settings_.rows, settings_.seed, context_.pool);
    std::vector<SourceTotals>& totals = summary_.sources;
    for (SourceTotals& source : totals) source.taken = 0;
    for (const std::uint64_t number : copies) {
      const StoredDocument document = store[number];
      std::ranges::upper_bound(totals, number, {}, &SourceTotals::first_document)[-1].taken +=
          document.is_held_out ? 0 : usable_tokens(document.tokens, settings_.rows);
    }
    return copies;
  }

  // Files that are given without shares count as one source.
  void report_repeats() const {
    std::vector<std::uint64_t> taken(shares_.size());
    for (std::size_t i = 0; i < summary_.sources.size(); ++i)
      taken[sources_[0].share ? i : 0] += summary_.sources[i].taken;
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      const MixSource& source = shares_[i];
      if (taken[i] <= source.tokens) continue;
      context_.log.info("{}: its {} tokens are repeated, for {:.2f} epochs", source.path, source.tokens,
                        static_cast<double>(taken[i]) / static_cast<double>(source.tokens));
    }
  }

  template <class Add, class EndBatch>
  void read_sources(Add add, EndBatch end_batch) {
    for (const Source& source : sources_) {
      TokenReader& reader = *source.reader;
      MixSource& share = shares_.emplace_back(MixSource{source.path, source.share.value_or(1), documents_});
      if (source.share) summary_.sources.push_back({source.path, documents_});
      DocumentCutter cutter(reader, settings_.borders, context_.log);
      const auto take = [&](std::span<const DocumentPart> parts) {
        for (const DocumentPart& part : parts) {
          if (!source.share && part.file >= summary_.sources.size()) list_files(reader, part.file + 1);
          const bool is_held_out = holdout_ && holdout_->takes(part);
          add(reader, part, is_held_out);
          share.tokens += count(part, is_held_out);
        }
        end_batch();
      };
      const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
        check_labels(batch);
        if (unseen_pad_ && find_id(batch.ids, *unseen_pad_) != batch.ids.size()) unseen_pad_.reset();
        if (source.inspect) source.inspect(batch);
        take(cutter.cut(batch));
        return true;
      };
      reader.read_all(context_.pool, context_.progress, {.deliver = deliver});
      take(cutter.finish());
      if (!source.share) list_files(reader, reader.paths().size());
      share.end_document = documents_;
      if (cutter.bos_eos()) intersect(bos_eos_, *cutter.bos_eos());
      summary_.has_sought_markers |= cutter.has_cut();
    }
    if (holdout_) holdout_->check();
  }

  // Outside a mixture, each file is reported as a source.
  void list_files(const TokenReader& reader, std::size_t count) {
    while (summary_.sources.size() < count)
      summary_.sources.push_back({reader.paths()[summary_.sources.size()], documents_});
  }

  // In a row, a lost mask could no longer be told from the first tokens of documents.
  void check_labels(const TokenBatch& batch) {
    if (batch.trained.empty()) return;
    for (Destination& destination : destinations_) {
      for (const Fragment& fragment : batch.fragments) destination.check_labels(batch, fragment);
    }
  }

  // Returns the tokens that the part adds to one pass of the main output.
  std::uint64_t count(const DocumentPart& part, bool is_held_out) {
    open_tokens_ += part.ids.size();
    if (!part.ends_document) return 0;
    ++documents_;
    const std::uint64_t tokens = usable_tokens(std::exchange(open_tokens_, 0), settings_.rows);
    if (is_held_out) return 0;
    SourceTotals& source = summary_.sources.back();
    source.taken = source.available += tokens;
    return tokens;
  }

  std::span<const Source> sources_;
  const Settings& settings_;
  const Context& context_;
  Destinations destinations_;
  std::optional<Holdout> holdout_;
  std::optional<BosEos> bos_eos_;
  std::optional<TokenId> unseen_pad_;
  std::vector<MixSource> shares_;
  std::uint64_t documents_ = 0;
  std::uint64_t open_tokens_ = 0;
  Summary summary_;
};

}  // namespace

Summary pack_documents(std::span<const Source> sources, const Settings& settings, Outputs& outputs,
                       const Context& context) {
  return Packer(sources, settings, outputs, context).run();
}

}  // namespace tessera::pack
