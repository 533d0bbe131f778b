// What surrounds a call of an engine from Python: the GIL, Ctrl-C, progress, warnings and errors.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/log.h"
#include "progress_bar.h"
#include "views/summary.h"

namespace tessera::python {

namespace nb = nanobind;

// Defines tessera.Error, which every Error then becomes.
void bind_error(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_token_files(nb::module_& module);
void bind_score(nb::module_& module);
void bind_model(nb::module_& module);

// Keeps messages, which may come from any thread, until the caller has the GIL again.
class Warnings final : public Log {
 public:
  Level least_shown = Level::warning;

  void write(Level level, std::string_view message) override;

  // Needs the GIL. Throws where the program has made warnings errors.
  void issue();

 private:
  std::atomic<bool> has_any_{false};
  std::mutex mutex_;
  std::vector<std::pair<Level, std::string>> messages_;
};

// The progress of one call. It is made and destroyed with the GIL, on the thread that Python called from.
class Watcher final : public app::ProgressBar {
 public:
  Watcher(Warnings& warnings, bool shows_bar);
  ~Watcher() override;

  // Forwards to the watcher of the thread that uses it, for an engine that outlives a call.
  static Progress& of_each_thread();

  // On the caller's thread, this now and then runs Python's signal handlers, issues the warnings and shows
  // the bar. It throws what those raise, and from then on it stops the other threads too.
  void advance(std::uint64_t amount) override;

 private:
  void return_to_python();

  Warnings& warnings_;
  bool shows_bar_;
  Watcher* outer_;  // a signal handler may make a call within a call
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_return_;
  std::atomic<bool> is_stopped_{false};
  std::mutex line_mutex_;
  std::optional<std::string> new_line_;
  nb::object display_;
};

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

// Runs work(progress) without the GIL, and then issues the warnings, which may explain a failure.
template <class Work>
auto call_engine(Warnings& warnings, Work&& work, bool shows_bar = true) {
  Watcher watcher(warnings, shows_bar);
  auto result = [&] {
    try {
      const ReleasedGil released;
      return work(static_cast<Progress&>(watcher));
    } catch (const std::runtime_error&) {
      warnings.issue();
      throw;
    }
  }();
  warnings.issue();
  return result;
}

inline nb::bytes bytes_of(std::string_view text) { return nb::bytes(text.data(), text.size()); }

nb::dict dict_of(const views::SummaryFields& fields);

// A NumPy array that takes over the memory of `values`, and reads it as Element.
template <class Element, class Values>
nb::ndarray<nb::numpy, Element> array_of(Values values) {
  static_assert(sizeof(Element) == sizeof(*values.data()));
  auto* const kept = new Values(std::move(values));
  const nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<Values*>(pointer); });
  return {reinterpret_cast<Element*>(kept->data()), {kept->size()}, owner};
}

}  // namespace tessera::python
