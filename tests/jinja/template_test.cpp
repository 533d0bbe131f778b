#include "jinja/template.h"

#include <fstream>
#include <string>
#include <vector>

#include "base/json.h"
#include "support/catch.h"

namespace tessera::jinja {
namespace {

using Kind = TemplateError::Kind;
using Ordered = nlohmann::ordered_json;

Value value_of(const Ordered& json, Arena& arena) {
  if (json.is_string()) return Value::string(json.get_ref<const std::string&>());
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number()) return json.is_number_float() ? Value::real(json) : Value::integer(json);
  if (json.is_null()) return Value::none();
  ArenaList<Value> items(arena);
  ArenaList<Entry> entries(arena);
  for (const auto& each : json.items()) {
    items.push_back(value_of(each.value(), arena));
    entries.push_back({Value::string(arena.copy(each.key())), items.span().back()});
  }
  return json.is_array() ? Value::list(items.span()) : Value::dict(entries.span());
}

std::string render(const std::string& source, std::span<const Entry> variables = {},
                   const Limits& limits = {}) {
  Context context;
  context.reset(limits);
  context.now = {.tm_mday = 1, .tm_year = 70, .tm_wday = 4};
  Template(source).render(context, variables);
  return std::string(context.text());
}

TemplateError error_of(const std::string& source) {
  try {
    render(source, {}, {.steps = 1'000'000, .bytes = 4 << 20});
  } catch (const TemplateError& error) {
    return error;
  }
  throw std::logic_error("no error from " + source.substr(0, 100));
}

// The text with [...] around each span of one kind, after its origin.
std::string marked(const std::string& source, Span::Kind kind) {
  const Entry first[] = {{Value::string("role"), Value::role("user", 1)},
                         {Value::string("content"), Value::string(" a<b ", 1)}};
  const Entry second[] = {{Value::string("role"), Value::role("bot", 2)},
                          {Value::string("content"), Value::string("c\"", 2)}};
  const Value messages[] = {Value::dict(first, 1), Value::dict(second, 2)};
  const Entry variables[] = {{Value::string("messages"), Value::list(messages)},
                             {Value::string("a"), first[1].value}};
  Context context;
  Template(source).render(context, variables);
  std::string text(context.text());
  for (auto span = context.spans().rbegin(); span != context.spans().rend(); ++span) {
    if (span->kind == kind)
      text.insert(span->end, "]").insert(span->begin, std::to_string(span->origin) + "[");
  }
  return text;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

// The file's first line has the variables. Each other has a template and jinja2's text, or null where it
// fails. tools/check/chat_templates.py holds the file to that.
TEST_CASE("templates give jinja2's text") {
  std::ifstream file(TESSERA_TESTS_DIR "/jinja/cases.jsonl");
  std::string line;
  REQUIRE(std::getline(file, line));
  const Ordered given = Ordered::parse(line);
  Arena arena;
  const Value variables = value_of(given, arena);
  while (std::getline(file, line)) {
    const Ordered each = Ordered::parse(line);
    INFO(line);
    if (each[1].is_null()) {
      CHECK_THROWS_AS(render(each[0], variables.entries()), TemplateError);
    } else {
      CHECK(render(each[0], variables.entries()) == each[1].get<std::string>());
    }
  }
}

TEST_CASE("an error has the template's line") {
  CHECK(std::string(error_of("a\n{{ 'b\n' }}\n{% if 0 %}\n{% elif x.y %}{% endif %}").what()) ==
        "line 5: 'x' is undefined");
  CHECK(std::string(
            error_of("{% macro f() %}\n{{ raise_exception('No\nway') }}{% endmacro %}\n{{ f() }}").what()) ==
        "line 2: No\\nway");
  CHECK(std::string(error_of("\n\n{% for a in b %}").what()) ==
        "line 3: expected 'endfor', but the template ends");
  CHECK(error_of("{{ raise_exception('No') }}").kind() == Kind::raised);
}

TEST_CASE("what is not implemented is an error") {
  for (const char* source :
       {"{% include 'secret' %}", "{{ 'a'|wordwrap }}", "{{ 'a'.zfill(3) }}", "{{ 2 ** 64 }}",
        "{{ range(3) }}", "{{ {}.items }}", "{{ [1]|select }}", "{{ '%5s' % 'a' }}",
        "{% for a in [] recursive %}{% endfor %}", "{% macro f() %}{{ varargs }}{% endmacro %}",
        "{{ strftime_now('%Z') }}", "{{ 0x10 }}", "{{ (1).real }}",
        "{% for a in [1] %}{{ loop.cycle(1) }}{% endfor %}", "{{ lipsum() }}"}) {
    INFO(source);
    CHECK(error_of(source).kind() == Kind::unsupported);
  }
}

TEST_CASE("a template stops at the limits") {
  const std::string grow = "{% set n = namespace(a='a', b=[]) %}{% for i in range(2000) %}";
  for (const std::string& source : std::vector<std::string>{
           "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
           "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
           "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
           "{{ 'a' * 10 ** 12 }}", "{{ ('a' * 900000).rsplit('a' * 400000 + 'b') }}", "{{ [1] * 10 ** 12 }}",
           grow + "{% set n.a = n.a + n.a %}{% endfor %}",
           grow + "{% set n.b = [n.b] %}{% endfor %}{{ n.b }}",
           grow + "{% set n.b = [n.b] %}{% endfor %}{{ n.b|tojson }}",
           grow + "{% set n.b = [n.b, n.b] %}{% endfor %}{{ n.b == n.b }}",
           "{% set a = 'a' * 100000 %}{% for i in range(9999) %}{{ 'b' in a }}{% endfor %}",
           "{{ " + repeated("(", 5000) + "1" + repeated(")", 5000) + " }}",
           "{{ a" + repeated(".b", 5000) + " }}", "{{ " + repeated("not ", 5000) + "a }}",
           repeated("{% if a %}", 5000), repeated("a", 2 << 20)}) {
    INFO(source.substr(0, 150));
    CHECK(error_of(source).kind() == Kind::limit);
  }
}

TEST_CASE("text remembers where it came from") {
  const auto copies = [](const std::string& source) { return marked(source, Span::Kind::copy); };
  CHECK(copies("{{ '<' + messages[0].role + '>' + a + '.' }}") == "<user>1[ a<b ].");
  CHECK(copies("{{ ('x' ~ a ~ 'y').split('<')[1] }}") == "1[b ]y");
  CHECK(copies("{{ ('x' + a)[:3]|upper }}") == "X1[ A]");
  CHECK(copies("{{ a|trim|replace('<', '-') }}") == "1[a]-1[b]");
  CHECK(copies("{{ messages|map(attribute='content')|list|tojson }}") == R"(["1[ a<b ]", "2[c\"]"])");
  CHECK(copies("{% macro f(x) %} -{{ x }}{% endmacro %}{{ f(a)|trim }}") == "-1[ a<b]");
  CHECK(copies("{{ '%s!' % a }}{{ [a] }}") == "1[ a<b ]!['1[ a<b ]']");
}

TEST_CASE("loops note the message that they are at") {
  const auto turns = [](const std::string& source) { return marked(source, Span::Kind::turn); };
  CHECK(turns("-{% for m in messages %}<{{ m.role }}>{% endfor %}-") == "-1[<user>]2[<bot>]-");
  CHECK(turns("{% for i in range(2) %}<{{ messages[i].role }}>{% endfor %}") == "1[<user>]2[<bot>]");
  CHECK(turns("{% for m in [{'role': messages[1].role}] %}x{% endfor %}") == "2[x]");
  CHECK(turns("{% set all %}{% for m in messages %} x {% endfor %}{% endset %}{{ all|trim }}") ==
        "1[x ]2[ x]");
  CHECK(marked("a{% set b %}{% generation %}b{% endgeneration %}{% endset %}c{{ b }}",
               Span::Kind::generation) == "ac0[b]");
}

}  // namespace
}  // namespace tessera::jinja
