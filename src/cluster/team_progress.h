// Every long job reports its progress often, which makes that the place to notice another rank's failure.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/progress.h"
#include "cluster/team.h"

namespace tessera::cluster {

class TeamProgress final : public Progress {
 public:
  // `team` is null for a process that works alone.
  TeamProgress(Team* team, Progress& shown) : team_(team), shown_(shown) {}

  void start(std::uint64_t total, std::string_view unit) override { shown_.start(total, unit); }
  void set_note(std::string_view note) override { shown_.set_note(note); }
  void finish() override { shown_.finish(); }

  void advance(std::uint64_t amount) override {
    if (team_ != nullptr) team_->stop_if_abandoned();
    shown_.advance(amount);
  }

 private:
  Team* team_;
  Progress& shown_;
};

}  // namespace tessera::cluster
