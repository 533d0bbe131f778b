#include "corpus/tokenize_corpus.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "base/error.h"
#include "corpus/pipeline.h"
#include "corpus/text/chunk_joiner.h"
#include "corpus/text/chunk_reader.h"
#include "corpus/text/chunk_splitter.h"

namespace tessera {
namespace {

using Next = Pipeline::Next;

// Aligned so that two threads never write to one cache line.
struct alignas(128) Slot {
  Chunk chunk;
  SplitChunk split;
  TokenBatch batch;
};

class alignas(128) Worker {
 public:
  Worker(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings)
      : corpus_(corpus), settings_(settings), splitter_(corpus), encoder_(tokenizer.make_encoder()) {}

  void tokenize(Slot& slot) {
    splitter_.split(slot.chunk, slot.split, slot.batch.fragments);
    TokenBatch& batch = slot.batch;
    batch.ids.clear();
    batch.spans.clear();
    ends_.resize(batch.fragments.size());
    for (std::size_t first = 0; first < batch.fragments.size(); first += texts_.size()) {
      try {
        encode_file(batch, first);
      } catch (const Error& error) {
        fail("{}: {}", corpus_.files()[batch.fragments[first].file].name, error.what());
      }
    }
    place_fragments(batch);
    insert_borders(batch.ids, batch, [](TokenId id, std::uint32_t) { return id; });
    if (settings_.spans) {
      insert_borders(batch.spans, batch, [](TokenId, std::uint32_t offset) {
        return TextSpan{offset, offset};
      });
    }
  }

 private:
  // Encodes the fragments from `first` on that share its file.
  void encode_file(TokenBatch& batch, std::size_t first) {
    texts_.clear();
    for (const Fragment& fragment : std::span(batch.fragments).subspan(first)) {
      if (fragment.file != batch.fragments[first].file) break;
      if (fragment.text.size() > kMostUncutBytes) {
        fail("a stretch of text grew past the limit of {} MiB; use --invalid-utf8 keep",
             kMostUncutBytes >> 20);
      }
      texts_.push_back(PaddedText::assume(fragment.text));
    }
    encoder_->encode_each(texts_, batch.ids, settings_.spans ? &batch.spans : nullptr, &ends_[first]);
  }

  std::size_t own_begin(std::size_t fragment) const { return fragment == 0 ? 0 : ends_[fragment - 1]; }

  struct Bordered {
    bool begins, ends;
  };

  Bordered borders_of(const TokenBatch& batch, std::size_t i) const {
    const Fragment& fragment = batch.fragments[i];
    if (!settings_.borders_on_empty && fragment.starts_document && own_begin(i) == ends_[i]) return {};
    return {fragment.starts_document && settings_.borders.bos,
            fragment.ends_document && settings_.borders.eos};
  }

  // Where the ids will be once the begin and end tokens are among them.
  void place_fragments(TokenBatch& batch) const {
    std::size_t added = 0;
    for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
      const auto [begins, ends] = borders_of(batch, i);
      batch.fragments[i].ids_begin = own_begin(i) + added;
      added += (begins ? 1 : 0) + (ends ? 1 : 0);
      batch.fragments[i].ids_end = ends_[i] + added;
    }
  }

  // From the back, so that each value moves once, until the rest are in their places.
  template <class T, class MakeBorder>
  void insert_borders(Buffer<T>& values, const TokenBatch& batch, MakeBorder border) const {
    if (batch.fragments.empty()) return;
    values.resize(batch.fragments.end()[-1].ids_end);
    for (std::size_t i = batch.fragments.size(); i-- != 0 && batch.fragments[i].ids_end != ends_[i];) {
      const Fragment& fragment = batch.fragments[i];
      const auto [begins, ends] = borders_of(batch, i);
      std::memmove(values.data() + fragment.ids_begin + (begins ? 1 : 0), values.data() + own_begin(i),
                   (ends_[i] - own_begin(i)) * sizeof(T));
      if (begins) values[fragment.ids_begin] = border(*settings_.borders.bos, 0);
      if (ends) values[fragment.ids_end - 1] = border(*settings_.borders.eos, fragment.text.size());
    }
  }

  const Corpus& corpus_;
  const TokenizeSettings& settings_;
  ChunkSplitter splitter_;
  std::unique_ptr<Encoder> encoder_;
  Buffer<PaddedText> texts_;
  Buffer<std::size_t> ends_;  // of each fragment's own ids, before borders are inserted
};

template <class T>
void insert_first(Buffer<T>& values, T value) {
  values.push_back(value);
  std::rotate(values.begin(), values.end() - 1, values.end());
}

template <class T>
void erase_first(Buffer<T>& values) {
  values.set_end(std::copy(values.begin() + 1, values.end(), values.begin()));
}

// Where empty documents get no borders, and the batch goes on with one that has had no token so far (stage
// one drops whitespace), only now can we tell whether it needs its begin token, or must lose its end token.
void settle_borders(TokenBatch& batch, const TokenizeSettings& settings) {
  Fragment& first = batch.fragments[0];
  const bool has_eos = first.ends_document && settings.borders.eos;
  const bool is_empty = first.ids_end == (has_eos ? 1 : 0);
  std::ptrdiff_t added = 0;
  if (is_empty && has_eos) {
    erase_first(batch.ids);
    if (settings.spans) erase_first(batch.spans);
    added = -1;
  } else if (!is_empty && settings.borders.bos) {
    insert_first(batch.ids, *settings.borders.bos);
    if (settings.spans) insert_first(batch.spans, {0, 0});
    added = 1;
  }
  for (Fragment& fragment : batch.fragments) {
    if (&fragment != &first) fragment.ids_begin += added;
    fragment.ids_end += added;
  }
}

}  // namespace

void tokenize_corpus(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                     ThreadPool& pool, Progress& progress, const BatchConsumer& consumer) {
  std::vector<Slot> slots(pipeline_slots(pool));
  std::vector<std::unique_ptr<Worker>> workers(pool.size());
  Pipeline pipeline(pool, slots.size());
  ChunkReader reader(corpus, progress, &pipeline.cancelled());
  ChunkJoiner joiner(corpus, &tokenizer);
  FragmentCounter counter;
  InputReport report(corpus);

  pipeline.add_parallel([&](std::size_t slot, std::size_t) {
    reader.load(slots[slot].chunk);
    return Next::go_on;
  });
  pipeline.add_ordered([&](std::size_t slot, std::size_t) {
    return joiner.join(slots[slot].chunk) ? Next::go_on : Next::drop;
  });
  pipeline.add_parallel([&](std::size_t slot, std::size_t worker) {
    if (!workers[worker]) workers[worker] = std::make_unique<Worker>(corpus, tokenizer, settings);
    workers[worker]->tokenize(slots[slot]);
    return Next::go_on;
  });
  pipeline.add_ordered([&](std::size_t slot, std::size_t) {
    TokenBatch& batch = slots[slot].batch;
    const bool continues = !batch.fragments.empty() && !batch.fragments[0].starts_document;
    if (continues && counter.tokens() == 0 && !settings.borders_on_empty) settle_borders(batch, settings);
    counter.number(batch);
    return Next::go_on;
  });
  if (consumer.render) {
    pipeline.add_parallel([&](std::size_t slot, std::size_t) {
      consumer.render(slots[slot].batch, slot);
      return Next::go_on;
    });
  }
  pipeline.add_ordered([&](std::size_t slot, std::size_t) {
    if (!consumer.deliver(slots[slot].batch, slot)) return Next::stop;
    report_chunk(slots[slot].chunk, slots[slot].split, report);
    return Next::go_on;
  });

  progress.start(corpus.stored_bytes(), "B");
  pipeline.run([&](std::size_t slot) {
    if (reader.at_end()) return Pipeline::Taken::nothing;
    reader.take(slots[slot].chunk);
    if (reader.at_end()) return Pipeline::Taken::last_item;
    return reader.is_in_stream() ? Pipeline::Taken::slow_item : Pipeline::Taken::item;
  });
  progress.finish();
  report.finish();
}

}  // namespace tessera
