// Every long job reports its progress often, which makes that the place to notice another rank's failure.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/progress.h"
#include "shards/communicator.h"

namespace tessera::shards {

class RankProgress final : public Progress {
 public:
  // `communicator` is null for a process that works alone.
  RankProgress(Communicator* communicator, Progress& shown) : communicator_(communicator), shown_(shown) {}

  void start(std::uint64_t total, std::string_view unit) override { shown_.start(total, unit); }
  void set_note(std::string_view note) override { shown_.set_note(note); }
  void finish() override { shown_.finish(); }

  void advance(std::uint64_t amount) override {
    if (communicator_ != nullptr) communicator_->stop_if_abandoned();
    shown_.advance(amount);
  }

 private:
  Communicator* communicator_;
  Progress& shown_;
};

}  // namespace tessera::shards
