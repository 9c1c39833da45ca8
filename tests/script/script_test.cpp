#include <gmock/gmock.h>

#include "base/time_limit.h"
#include "script/format.h"
#include "script/interpreter.h"
#include "script/parse.h"
#include "tests/scratch.h"

namespace rehearse::detail::script {
namespace {

using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

void run(const std::string& text, const std::vector<Native>& functions, const Limits& limits = {}) {
  const auto script = parse_script({std::make_shared<const Source>("s", text), text}, limits);
  Heap heap(limits);
  Interpreter interpreter(*script, heap);
  for (const Native& function : functions) interpreter.define(function);
  interpreter.run({});
}

// Of the expression on the last line.
std::string repr_after(std::string text) {
  std::string result;
  const auto show = [&](const Call& call) {
    result = repr_of(call.heap, call[0]);
    return None{};
  };
  run(text.insert(text.rfind('\n') + 1, "show((") + "))", {{"show(value)", show}});
  return result;
}

void expect_refusals(const Cases& cases, const Limits& limits = {}) {
  for (const auto& entry : cases) {
    const std::string refusal = refusal_of([&] { run(entry.first, {}, limits); });
    EXPECT_NE(refusal.find(entry.second), std::string::npos)
        << entry.first.substr(0, 200) << "\ngave " << refusal;
  }
}

std::string repeated(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

// The values are those that CPython 3.11 prints.
TEST(Script, MeansWhatItMeansInPython) {
  const Cases cases{
      {"1 + 2 * 3 - 4 // 3 % 2, -2 ** 2, 2 ** 3 ** 2, 2 ** -1, 7 / 2", "(6, -4, 512, 0.5, 3.5)"},
      {"-7 // 2, -7 % 2, 7 % -2, -7.5 % 2, 1 // 0.1, divmod(-7, 2)", "(-4, 1, -1, 0.5, 9.0, (-4, 1))"},
      {"1 << 62, -1 << 63, -5 >> 1, ~5 & 3 | 8 ^ 1, True & True, True + True",
       "(4611686018427387904, -9223372036854775808, -3, 11, True, 2)"},
      {"1e16, 1e15, 1e-5, .5, 1_000, 0xff, 0b101, -0.0",
       "(1e+16, 1000000000000000.0, 1e-05, 0.5, 1000, 255, 5, -0.0)"},
      {"round(2.5), round(3.5), round(2.675, 2), int(' -12 '), int(-2.7), float('1e3'), abs(-2)",
       "(2, 4, 2.67, -12, -2, 1000.0, 2)"},
      {"1 < 2 < 3, 1 < 2 > 3, not 1 in [2], 3 not in (1, 2), None is None, [] is []",
       "(True, False, True, True, True, False)"},
      {"2**53 + 1 == float(2**53), [1] == (1,), (1,) < (1, 0), {1: 2, 3: 4} == {3: 4, 1: 2}",
       "(False, False, True, True)"},
      {"0 or 'a', 1 and [], 1 if [] else 2 if 0 else 3, 0 and 1 / 0", "('a', [], 3, 0)"},
      {"x = [0, 1, 2, 3, 4]\nx[::-1], x[-2:], x[4:1:-2], x[10:], range(10)[2:8:3]",
       "([4, 3, 2, 1, 0], [3, 4], [4, 2], [], range(2, 8, 3))"},
      {"'héllo'[1], 'héllo'[::-1], len('héllo'), 'a' 'b', \"it's\", '\\x41\\u00e9\\n', r'\\n'",
       "('é', 'olléh', 5, 'ab', \"it's\", 'Aé\\n', '\\\\n')"},
      {"x = [1, 2, 3]; x[1:2] = [7, 8]; x[::2] = 0, 0; x[0] += 5\nx", "[5, 7, 0, 3]"},
      {"a = [1]; b = a; b += [2]; b = b + [3]; a += a; t = u = (1,); u += (2,)\na, b, t",
       "([1, 2, 1, 2], [1, 2, 3], (1,))"},
      {"x = [[0] * 2] * 2; x[0][0] = 1\nx", "[[1, 0], [1, 0]]"},
      {"a, *b, (c, d) = 0, 1, 2, [3, 4]; a, c = c, a\na, b, c, d, [*b, *'x']",
       "(3, [1, 2], 0, 4, [1, 2, 'x'])"},
      {"x = [1, 2]; x[1], x[0] = x\nx", "[2, 1]"},
      {"x = 3\n[(x, y) for x in range(x) for y in range(x) if y != 1], x", "([(1, 0), (2, 0)], 3)"},
      {"{k: v for k, v in zip('ab', range(9))}, {1: 'a', 1.0: 'b', True: 'c'}",
       "({'a': 0, 'b': 1}, {1: 'c'})"},
      {"[f() for f in [lambda: i for i in range(3)]], [f() for f in [lambda i=i: i for i in range(3)]]",
       "([2, 2, 2], [0, 1, 2])"},
      {"log = []\nany(log.append(i) or i > 1 for i in range(9)), log", "(True, [0, 1, 2])"},
      {"z = zip([1, 2], [3, 4]); g = (i for i in range(3))\nlist(z), list(z), next(g), sum(g), next(g, 7)",
       "([(1, 3), (2, 4)], [], 0, 3, 7)"},
      {"def f(a, b=2, *c, d, **e): return a, b, c, d, e\nf(1, d=4), f(*[1, 2, 3], **{'d': 9, 'z': 0})",
       "((1, 2, (), 4, {}), (1, 2, (3,), 9, {'z': 0}))"},
      {"def f(x, seen=[]):\n  seen.append(x)\n  return seen\nf(1)\nf(2)", "[1, 2]"},
      {"def adder(n):\n  def add(x): return x + n\n  n += 1\n  return add\nadder(1)(1), adder(10)(1)",
       "(3, 12)"},
      {"def twice(f): return lambda x: f(f(x))\ntwice(twice(lambda x: x + 1))(0)", "4"},
      {"x = []\nfor i in range(10**12):\n  if i == 1: continue\n  elif i == 3: break\n  x += [i]\nelse: x = "
       "0\nx, i",
       "([0, 2], 3)"},
      {"x = [1, 2]\nfor v in x:\n  if v < 4: x.append(v + 2)\nelse: x.pop(0)\nx", "[2, 3, 4, 5]"},
      {"d = {'a': 1}; k = d.keys(); d['b'] = 2; d['a'] = d.pop('a'); d[1, 2] = 3\nlist(k), d.get(0)",
       "(['b', 'a', (1, 2)], None)"},
      {"d = dict([(1, 2)], a=3); d.setdefault('b', []).append(4); d.update(a=5)\nlist(d.items()), {**d} == d",
       "([(1, 2), ('a', 5), ('b', [4])], True)"},
      {"x = [3, 1, 2]; x.sort(); x.insert(-1, 9); x.remove(1); x.reverse()\nx, x.index(9), x.count(2)",
       "([3, 9, 2], 1, 1)"},
      {"sorted([(1, 'b'), (0, 'c'), (1, 'a')], key=lambda p: p[0], reverse=True)",
       "[(1, 'b'), (1, 'a'), (0, 'c')]"},
      {"min(3, 1, 2), max([], default=7), max('a', 'bb', 'cc', key=len), sum([[1], [2]], []), all([])",
       "(1, 7, 'bb', [1, 2], True)"},
      {"list(enumerate('ab', 1)), list(reversed(range(3))), list(map(abs, filter(None, [0, -1])))",
       "([(1, 'a'), (2, 'b')], [2, 1, 0], [1])"},
      {"4 in range(0, 9, 2), 4 in range(9, 0, -3), 'b' in 'abc', isinstance(True, int), (8).bit_length()",
       "(True, False, True, True, 4)"},
      {"f'{5:02d}|{5:>3}|{-5:04}|{3.14159:.2f}|{255:x}|{\"a\":*^4}|{5:0{3}}|{\"a\"!r}|{{}}|{[None]}'",
       "\"05|  5|-005|3.14|ff|*a**|005|'a'|{}|[None]\""},
      {"'%d-%s-%03d-%-3d|%%' % (1, 'a', 7, 4), '{}_{:02d}_{n}'.format('a', 2, n=3)",
       "('1-a-007-4  |%', 'a_02_3')"},
      {"','.join(str(i) for i in range(3)), 'a,,b'.split(','), ' a  b '.split(), 'aXb'.replace('X', '--')",
       "('0,1,2', ['a', '', 'b'], ['a', 'b'], 'a--b')"},
      {"'ab'.upper(), ' a '.strip(), 'abc'.startswith(('b', 'a')), '12'.isdigit(), '-5'.zfill(4), "
       "'abc'.find('c')",
       "('AB', 'a', True, True, '-005', 2)"},
      {"\"\"\"A\ndocstring.\"\"\"\nx: int = 1 + \\\n   2\ny = [1,  # One.\n 2,]\nx, y", "(3, [1, 2])"},
      {"sum = 3\nsum", "3"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(repr_after(text), expected) << text;
}

TEST(Script, RefusesOtherPythonByName) {
  expect_refusals({
      {"x = 1\nwhile x: pass", "s:2:1: `while` is not part"},
      {"import os", "s:1:1: `import` is not part"},
      {"class A: pass", "s:1:1: `class` is not part"},
      {"try:\n  pass\nexcept: pass", "s:1:1: `try` is not part"},
      {"def f():\n  global x", "s:2:3: `global` is not part"},
      {"def f():\n  yield 1", "s:2:3: `yield` is not part"},
      {"x = 1; del x", "s:1:8: `del` is not part"},
      {"if (x := 1): pass", "s:1:7: `:=` is not part"},
      {"match 1:\n  case 1: pass", "s:1:1: `match` is not part"},
      {"@f\ndef g(): pass", "s:1:1: a decorator is not part"},
      {"x = {1, 2}", "a set is not part"},
      {"x = {i for i in [1]}", "a set is not part"},
      {"x = b'a'", "s:1:5: a bytes literal is not part"},
      {"x = f'{1=}'", "`=` in an f-string is not part"},
      {"x = f'{1:,}'", "the format `,` is not part"},
      {"open('f')", "s:1:1: `open` is not part"},
      {"def f(): g()\ndef g(): f()\nf()", "s:2:10: `f` calls itself; recursion is not part"},
      {"x = 1j", "s:1:5: `1j` is not an int or a float"},
      {"x = 2**63", "s:1:5: the int does not fit in 64 bits"},
      {"x = (-2**62 * 2) // -1", "does not fit in 64 bits"},
      {"x = 1 << 64", "does not fit in 64 bits"},
      {"x = 99999999999999999999", "does not fit in 64 bits"},
      {"x = (2**62 + 1) / 3", "too large for `/`"},
      {"x = 1000 is 1000", "`is` has no fixed meaning"},
      {"x = str(len)", "a function cannot be turned into text"},
  });
}

TEST(Script, PointsAtMistakes) {
  expect_refusals({
      {"x = 'é' + (1\ny = 2", "s:1:11: this bracket `(` is never closed"},
      {"x = 'a\n'", "s:1:5: this string is never closed"},
      {"x = f'{1'", "never closed"},
      {"if 1:\n    x = 1\n  y = 2", "s:3:3: the indentation lines up with no enclosing block"},
      {"if 1:\n  x = 1\n\ty = 2", "s:3:2: the indentation mixes tabs and spaces"},
      {"x = 1\n  y = 2", "s:2:3: unexpected indentation"},
      {"if 1:\nx = 1", "s:2:1: expected an indented block"},
      {"if 1\n  x = 1", "s:1:5: expected `:`, but found the end of the line"},
      {"x = \u201Ca\u201D", "s:1:5: unexpected character"},
      {"x = 010", "a leading 0"},
      {"f() = 1", "s:1:1: cannot assign to this"},
      {"for i in []:\n  def f(): break", "s:2:12: `break` is outside any loop"},
      {"return", "`return` is outside any function"},
      {"def f(a, a): pass", "two parameters have one name"},
      {"total = 1\nx = f'{totl}'", "s:2:8: `totl` is not defined; did you mean `total`?"},
      {"x = 1\ndef f():\n  x += 1\nf()", "s:3:3: the local variable `x` is used before it is assigned"},
      {"def f(c):\n  if c: y = 1\n  return y\nf(1); f(0)", "s:3:10: the local variable `y`"},
      {"[].apend(1)", "did you mean `append`?"},
      {"x = 1 + [1][1]", "s:1:9: index 1 is out of range for a list of length 1"},
      {"x = [1][2 / 2]", "an index must be an int, not a float"},
      {"x = {}['a']", "the dict has no key `'a'`"},
      {"x = {[]: 1}", "a list cannot be a key"},
      {"x = 1 % 0", "division by zero"},
      {"x = 'a' + 1", "`+` does not apply to a str and an int"},
      {"x = None < 1", "None and an int have no order"},
      {"a, b = 1, 2, 3", "expected 2 values to unpack, but got 3"},
      {"d = {1: 2}\nfor k in d: d[k + 1] = 0", "s:2:1: the dict's keys changed"},
      {"g = (next(g) for i in [1])\nnext(g)", "an iterator cannot read from itself"},
      {"def f(size): pass\nf(sise=1)", "`f` has no argument `sise`; did you mean `size`?"},
      {"def f(a): pass\nf(1, a=1)", "`f` got the argument `a` twice"},
      {"def f(a): pass\nf()", "`f` needs the argument `a`"},
      {"[].append(1, 2)", "`append` takes at most 1 positional argument, but got 2"},
      {"assert 1 > 2, 'too small'", "s:1:1: the assertion failed: too small"},
      {"with 1: pass", "`with` does not apply to an int"},
  });
}

TEST(Script, StopsAtTheLimitOnSteps) {
  Limits limits;
  limits.script_steps.most = 100'000;
  const std::string flag = "--max-script-steps";
  expect_refusals({{"for i in range(10**12): 1 / 0", "s:1:1: the loop is past the limit"},
                   {"x = [1]\nfor v in x: x.append(v)", flag},
                   {"x = [0] * 10**18", flag},
                   {"x = list(range(2**62))", flag},
                   {"x = 'a' * (2**63 // 2)", "64 bits"},
                   {"x = 'a' * (2**62 - 1 + 2**62)", flag},
                   {"x = 'a'\nfor i in range(60): x += x", flag},
                   {"x = f'{1:9223372036854775807}'", flag},
                   {"a = b = 0\nfor i in range(60): a, b = [a, a], [b, b]\na == b", flag},
                   {"a = 0\nfor i in range(60): a = a, a\n{a: 1}", flag},
                   {"a = 0\nfor i in range(60): a = a, a\nstr(a)", flag},
                   {"0.5 in range(10**15)", flag}},
                  limits);
}

TEST(Script, NeverOverflowsTheStack) {
  constexpr int deep = 50'000;
  const std::vector<std::string> scripts{
      repeated("(", deep) + repeated(")", deep),
      repeated("-", deep) + "1",
      repeated("not ", deep) + "1",
      repeated("lambda: ", deep) + "1",
      "a = []; a.append(a); b = []; b.append(b); a == b",
      "a = []; a.append(a); str(a)",
      "a = ()\nfor i in range(10**5): a = (a,)\n{a: 1}",
      "a = []\nfor i in range(10**5): a = enumerate(a)\nlist(a)",
      "f = abs\nfor i in range(10**5): f = lambda x, f=f: f(x)\nf(1)",
  };
  Limits raised;
  raised.nesting.most = 1'000'000'000;
  for (const std::string& text : scripts) {
    expect_refusals({{text, "--max-nesting"}});
    // Whether the stack then suffices depends on the compiler.
    const std::string refusal = refusal_of([&] { run(text, {}, raised); });
    EXPECT_TRUE(refusal == "no error" || refusal.find("nested too deeply") != std::string::npos) << refusal;
  }
  expect_refusals({{"1" + repeated("+1", 4 * deep), "nested too deeply"}});
}

class Probe final : public Object {
 public:
  explicit Probe(std::string& log) : log_(log) {}

  std::string_view type_name() const override { return "probe"; }
  std::optional<Value> enter() override { return note("<"); }
  void exit() override { note(">"); }
  std::optional<Value> binary(BinaryOperator operation, Value left, Value /*right*/,
                              const CallSite& /*site*/) override {
    if (operation != BinaryOperator::matmul) return std::nullopt;
    return note(is<Object*>(left) ? "p@" : "@p");
  }
  std::optional<Value> unary(UnaryOperator /*operation*/, const CallSite& /*site*/) override {
    return note("-");
  }

 private:
  Value note(std::string_view text) {
    log_ += text;
    return this;
  }
  std::string& log_;
};

// Its slice is the three bounds.
class Opaque final : public Object {
 public:
  Opaque(Heap& heap, bool is_a_handle) : heap_(heap), is_handle_(is_a_handle) {}

  std::string_view type_name() const override { return is_handle_ ? "handle" : "buffer"; }
  bool is_handle() const override { return is_handle_; }
  std::optional<Value> slice(const Bounds& bounds, const CallSite& /*site*/) override {
    if (is_handle_) return std::nullopt;
    return heap_.tuple(Values({bounds.start, bounds.stop, bounds.step}, &heap_));
  }

 private:
  Heap& heap_;
  bool is_handle_;
};

// `text` begins on line 2, and sees two buffers `x` and `y` and two handles `g` and `h`.
std::string refusal_with_objects(const std::string& text) {
  const auto make = [](const Call& call) { return call.heap.make<Opaque>(call.heap, call.flag(0)); };
  return refusal_of([&] {
    run("x, y, g, h = make(0), make(0), make(1), make(1)\n" + text, {{"make(handle)", make}});
  });
}

TEST(Script, ABufferIsNeitherTrueNorFalse) {
  for (const char* text :
       {"if x: pass", "not x", "x and y", "x or y", "1 if x else 2", "assert x", "bool(x)", "any([0, x])",
        "all([x])", "[1 for b in [x] if b]", "list(filter(None, [x]))", "list(filter(lambda b: b, [x]))"}) {
    EXPECT_THAT(refusal_with_objects(text), HasSubstr("neither true nor false")) << text;
  }
  EXPECT_THAT(refusal_with_objects("if False: pass\nelif x: pass"), testing::StartsWith("s:3:6: "));
}

TEST(Script, BuffersAreNeitherEqualNorUnequal) {
  for (const char* text :
       {"x == y", "x != x", "x == 0", "0.5 != x", "x == [1]", "x in [y]", "x not in (x,)", "0 in [x]",
        "x in range(3)", "[x] == [y]", "{1: x} == {1: y}", "(1, x) < (1, y)", "[y].index(x)", "[y].count(x)",
        "[x].remove(x)", "x in {1: y}.values()", "h == 0"}) {
    EXPECT_THAT(refusal_with_objects(text), HasSubstr("cannot compare")) << text;
  }
  for (const char* text : {"x < y", "min(x, y)", "max([x, 0])", "sorted([x, y])"})
    EXPECT_THAT(refusal_with_objects(text), HasSubstr("have no order")) << text;
  EXPECT_EQ(refusal_with_objects(
                "d = {x: 1, y: 2, (0, x): 3}\nassert (d[x], d[y], d[0, x], (0, y) in d) == (1, 2, 3, False)"),
            "no error");
}

TEST(Script, BuffersHaveAnIdentityAndHandlesAreOrdinary) {
  for (const char* claim : {"x is not None", "x is x and x is not y", "x != None", "None not in [x]", "[x]",
                            "(None or x) is x", "any(x is b for b in [y, x])", "{'x': x}['x'] is x", "h",
                            "h == h and h != g", "[g, h].index(h) == 1", "{g: 1, h: 2}[h] == 2"}) {
    EXPECT_EQ(refusal_with_objects(fmt::format("assert {}", claim)), "no error") << claim;
  }
}

TEST(Script, AHostSlicesItsOwnObjects) {
  EXPECT_EQ(refusal_with_objects("assert x[1:-2:3] == (1, -2, 3) and x[:4] == (None, 4, None)"), "no error");
  EXPECT_EQ(refusal_with_objects("h[1:]"), "s:2:1: a handle cannot be sliced");
}

TEST(Script, OnlyALongScriptRunsOutOfTime) {
  const TimeLimit over(std::optional(0.0));
  EXPECT_NO_THROW(run("for i in range(100): pass", {}));
  EXPECT_THROW(run("for i in range(1000000): pass", {}), OutOfTime);
}

TEST(Script, TellsAHostAboutItsCallsAndObjects) {
  std::string log;
  const auto probe = [&](const Call& call) {
    const Location& at = call.site.location;
    log += fmt::format("[{}:{}+{} {}]", at.line, at.column, at.width, call.site.variable);
    return call.heap.make<Probe>(log);
  };
  const std::string text =
      "p = probe(size=1)\n"
      "def f():\n"
      "  with p as q, probe():\n"
      "    return 2 @ -q @ 3\n"
      "f() + 1";
  EXPECT_EQ(refusal_of([&] {
              run(text, {{"probe(count|size=)", probe}});
            }),
            "s:5:1: `+` does not apply to a probe and an int");
  EXPECT_EQ(log, "[1:5+13 p]<[3:16+7 ]<-@pp@>>");
}

}  // namespace
}  // namespace rehearse::detail::script
