// The one way to read documents: a pass over a corpus, or over its shard, on all threads and in memory that
// does not grow with the input.
#pragma once

#include <map>
#include <set>

#include "base/context.h"
#include "records/format_reader.h"

namespace tessera {

class DocumentSource {
 public:
  DocumentSource(const Corpus& corpus, DocumentRequest request, const Context& context);

  // Stages that are added here get each batch between its reading and its delivery.
  Pipeline& pipeline() { return pipeline_; }
  const DocumentBatch& batch(std::size_t slot) const { return slots_[slot].builder.batch; }

  // Calls `deliver` for each batch in order, without waiting for a slow pipe to give more. Once it returns
  // false the run ends, and what follows in the input is no error. Starts and finishes the progress.
  void run(const std::function<bool(std::size_t slot)>& deliver);

  // run(), a document at a time. `visit` may throw BadRecord.
  void for_each(const std::function<void(const Document&)>& visit);

  // The line or row, from 1, of a place in the batch that is being delivered.
  std::uint64_t line_of(DocumentBatch::Place place);

 private:
  // Aligned so that two threads never write to one cache line.
  struct alignas(128) Slot {
    BatchBuilder builder;
    FormatReader* reader = nullptr;
  };

  const InputFormat& open_next_file();
  Pipeline::Taken take(std::size_t slot);
  void report_problems(const BatchBuilder& builder, std::size_t up_to);
  std::string located(DocumentBatch::Place place, std::string_view message);
  void report_bad_record(DocumentBatch::Place place, std::string_view message);
  bool another_shard_has_good_record() const;
  void finish();

  const Corpus& corpus_;
  Context context_;
  std::vector<std::unique_ptr<chat::Renderer>> renderers_;  // for each worker
  Pipeline pipeline_;
  ReaderSetup setup_;
  std::vector<Slot> slots_;
  std::map<const InputFormat*, std::unique_ptr<FormatReader>> readers_;
  std::uint32_t next_file_ = 0;
  FormatReader* reader_ = nullptr;  // of that file, once it has been begun
  std::unique_ptr<ByteStream> pipe_;

  DocumentBatch::Place delivered_{};  // where the last batch ended
  std::optional<std::uint64_t> lines_before_shard_;
  std::size_t reported_ = 0;  // problems of the batch that is being delivered
  std::set<std::string> warned_of_;
  bool has_good_record_ = false;
  std::uint64_t skipped_ = 0;
  std::string first_bad_;
};

}  // namespace tessera
