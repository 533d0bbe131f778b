// What surrounds a call of an engine from Python: the GIL, Ctrl-C, warnings and errors.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/progress.h"
#include "views/summary.h"

namespace tessera::python {

namespace nb = nanobind;

// Defines tessera.Error, which every Error then becomes.
void bind_error(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_score(nb::module_& module);
void bind_model(nb::module_& module);

// Keeps warnings, which may come from any thread, until the caller has the GIL again.
class Warnings final : public Log {
 public:
  void write(Level level, std::string_view message) override;

  // Needs the GIL. Throws where the program has made warnings errors.
  void issue();

 private:
  std::atomic<bool> has_any_{false};
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

// A progress that runs Python's signal handlers, and stops the work with what they raise.
Progress& signal_checker();

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

// Runs `work` without the GIL, and then issues the warnings.
template <class Work>
auto call_engine(Warnings& warnings, Work&& work) {
  auto result = [&] {
    const ReleasedGil released;
    return work();
  }();
  warnings.issue();
  return result;
}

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
