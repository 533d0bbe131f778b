// The inside of Format: a run's options, and its templates once they are needed.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "chat/chat.h"
#include "chat/chat_template.h"

namespace tessera::chat {

class Format::Impl {
 public:
  Impl(const Options& options, TokenizerInfo tokenizer);

  TrainOn train_on() const { return options_.train_on; }

  // Any thread may call these. The first call reads the files.
  const ChatTemplate& template_for(bool has_tools);
  std::string source();
  void note_use_of_date() { has_used_date_ = true; }
  bool uses_date();
  bool has_used_date() const { return has_used_date_; }
  std::tm now();

 private:
  void read_arguments();
  void read_files();
  TemplateSource choose(bool has_tools) const;

  Options options_;
  TokenizerInfo tokenizer_;
  jinja::Arena arena_;
  std::vector<jinja::Entry> arguments_;

  std::mutex mutex_;
  TemplateFiles files_;
  std::optional<Setup> setup_;
  std::once_flag clock_read_;
  std::tm now_{};
  std::map<std::string, ChatTemplate> compiled_;  // by place
  std::atomic<bool> has_used_date_ = false;
};

}  // namespace tessera::chat
