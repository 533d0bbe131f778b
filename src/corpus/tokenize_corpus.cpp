#include "corpus/tokenize_corpus.h"

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/pipeline.h"
#include "corpus/bos_eos_inserter.h"
#include "records/text/chunk_joiner.h"
#include "records/text/chunk_reader.h"
#include "records/text/chunk_splitter.h"

namespace tessera {
namespace {

using Next = Pipeline::Next;

// Aligned so that two threads never write to one cache line.
struct alignas(128) Slot {
  Chunk chunk;
  SplitChunk split;
  TokenBatch batch;
  BosEosInserter bos_eos;
};

bool continues_document(const TokenBatch& batch) {
  return !batch.fragments.empty() && !batch.fragments[0].starts_document;
}

class alignas(128) Worker {
 public:
  Worker(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings)
      : corpus_(corpus), settings_(settings), splitter_(corpus), encoder_(tokenizer.make_encoder()) {}

  void tokenize(Slot& slot) {
    splitter_.split(slot.chunk, slot.split, slot.batch.fragments);
    TokenBatch& batch = slot.batch;
    batch.ids.clear();
    batch.spans.clear();
    Buffer<std::size_t>& ends = slot.bos_eos.own_ends();
    ends.resize(batch.fragments.size());
    for (std::size_t first = 0; first < batch.fragments.size(); first += texts_.size()) {
      try {
        encode_file(batch, first, &ends[first]);
      } catch (const Error& error) {
        fail("{}: {}", corpus_.files()[batch.fragments[first].file].name, error.what());
      }
    }
    slot.bos_eos.plan(batch, settings_, continues_document(batch));
  }

 private:
  // Encodes the fragments from `first` on that share its file.
  void encode_file(TokenBatch& batch, std::size_t first, std::size_t* ends) {
    texts_.clear();
    for (const Fragment& fragment : std::span(batch.fragments).subspan(first)) {
      if (fragment.file != batch.fragments[first].file) break;
      if (fragment.text.size() > kMaxUncutBytes) {
        fail("a stretch of text grew past the limit of {} MiB; use --invalid-utf8 keep",
             kMaxUncutBytes >> 20);
      }
      texts_.push_back(PaddedText::assume(fragment.text));
    }
    encoder_->encode_each(texts_, batch.ids, settings_.spans ? &batch.spans : nullptr, ends);
  }

  const Corpus& corpus_;
  const TokenizeSettings& settings_;
  ChunkSplitter splitter_;
  std::unique_ptr<Encoder> encoder_;
  Buffer<PaddedText> texts_;
};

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
    // Stage one drops whitespace, so a document may have begun without a token.
    if (continues_document(batch) && counter.tokens() == 0 && !settings.bos_eos_on_empty) {
      slots[slot].bos_eos.plan(batch, settings, false);
    }
    counter.number(batch);
    return Next::go_on;
  });
  pipeline.add_parallel([&](std::size_t slot, std::size_t) {
    slots[slot].bos_eos.insert(slots[slot].batch);
    if (consumer.render) consumer.render(slots[slot].batch, slot);
    return Next::go_on;
  });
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
