#include "arguments.h"

#include "base/error.h"
#include "base/threads.h"
#include "parse.h"

namespace tessera::python {
namespace {

[[noreturn]] void refuse_text(nb::handle text, const std::string& place) {
  if (PyUnicode_Check(text.ptr()) == 0) {
    PyErr_Clear();
    const bool is_bytes = PyBytes_Check(text.ptr()) != 0;
    fail("{}: is {}, not str; {}", place, nb::inst_name(text).c_str(),
         is_bytes ? "decode it first, as with .decode(\"utf-8\")" : "give a string");
  }
  if (PyErr_ExceptionMatches(PyExc_UnicodeEncodeError) == 0) throw nb::python_error();
  const nb::python_error error;
  fail(
      "{}: character {} is a lone surrogate, which UTF-8 cannot hold; clean the text, as with "
      ".encode(errors=\"replace\").decode()",
      place, nb::cast<std::size_t>(error.value().attr("start")));
}

}  // namespace

std::string_view utf8_of(nb::handle text, std::string_view argument, std::optional<std::size_t> index) {
  Py_ssize_t size = 0;
  const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr)
    refuse_text(text, index ? fmt::format("{}[{}]", argument, *index) : std::string(argument));
  return {bytes, static_cast<std::size_t>(size)};
}

std::vector<std::string_view> utf8_of_each(const nb::tuple& texts, std::string_view argument) {
  std::vector<std::string_view> views;
  views.reserve(texts.size());
  for (const nb::handle text : texts) views.push_back(utf8_of(text, argument, views.size()));
  return views;
}

std::vector<std::string> strings_of(const nb::list& bytes) {
  std::vector<std::string> strings;
  for (const nb::handle each : bytes) {
    const auto word = nb::cast<nb::bytes>(each);
    strings.emplace_back(word.c_str(), word.size());
  }
  return strings;
}

GeneralOptions parse_words(Command command, const nb::list& words) {
  GeneralOptions general;
  add_general_options(command, general);
  std::vector<std::string> line = strings_of(words);
  line.insert(line.begin(), command.name);
  app::parse_command_line({std::move(command)}, line);
  return general;
}

void Keywords::refuse(const char* name, std::string_view wanted) const {
  PyErr_Clear();
  fail_usage("{}: {:.80} is not valid; give {}", name, nb::repr(get(name)).c_str(), wanted);
}

bool Keywords::flag(const char* name) const {
  const nb::object value = get(name);
  if (value.is_none() || PyObject_RichCompareBool(value.ptr(), Py_False, Py_EQ) == 1) return false;
  if (PyErr_Occurred() != nullptr || PyObject_RichCompareBool(value.ptr(), Py_True, Py_EQ) != 1)
    refuse(name, "True or False");
  return true;
}

std::optional<std::int64_t> Keywords::whole(const char* name, std::int64_t least, std::int64_t most) const {
  const nb::object value = get(name);
  if (value.is_none()) return std::nullopt;
  const std::int64_t number = PyLong_AsLongLong(value.ptr());
  if (PyErr_Occurred() == nullptr && !PyBool_Check(value.ptr()) && number >= least && number <= most)
    return number;
  refuse(name, least == INT64_MIN  ? "a whole number"
               : most == INT64_MAX ? fmt::format("a whole number from {}", least)
                                   : fmt::format("a whole number from {} to {}", least, most));
}

std::optional<double> Keywords::real(const char* name) const {
  const nb::object value = get(name);
  if (value.is_none()) return std::nullopt;
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) refuse(name, "a number");
  return number;
}

std::size_t Keywords::threads() const { return whole("threads", 1, kMaxThreads).value_or(0); }

Precision Keywords::precision() const {
  const std::string_view name = utf8_of(get("precision"), "precision");
  if (name == "f32") return Precision::f32;
  if (name == "bf16") return Precision::bf16;
  if (name == "i16") return Precision::i16;
  if (name != "auto") refuse("precision", R"("auto", "f32", "bf16" or "i16")");
  return Precision::automatic;
}

}  // namespace tessera::python
