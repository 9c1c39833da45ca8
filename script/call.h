#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "script/value.h"

namespace rehearse::detail::script {

class Interpreter;

struct Parameter {
  std::string_view name;
  bool is_optional = false;
  std::string_view other_names;  // Each after a `|`.
};

// Of a host's function or a script's.
struct Signature {
  std::string_view name;
  std::vector<Parameter> parameters;
  std::size_t positional_count = 0;  // The others take only keywords.
  bool takes_rest = false;
  bool takes_keywords = false;
};

// Null unless the value can be called.
const Signature* signature_of(Value function);

struct Keyword {
  std::string_view name;
  Value value;
};

// The arguments of one call, by the position of their parameters.
class Call {
 public:
  // Binds in place the positional arguments, which lie on `stack` from `base` on.
  Call(Interpreter& caller, const CallSite& call_site, const Signature& signature, std::vector<Value>& stack,
       std::size_t base, std::span<const Keyword> keywords);

  Value operator[](std::size_t parameter) const { return stack_[base_ + parameter]; }
  bool is_given(std::size_t parameter) const { return !is<Unbound>(stack_[base_ + parameter]); }
  // Given, and not None.
  bool has(std::size_t parameter) const {
    return is_given(parameter) && !is<None>(stack_[base_ + parameter]);
  }
  // What `*rest` took. It lasts only until the script runs again, as it does to advance an iterator.
  std::span<const Value> rest() const {
    return std::span(stack_).subspan(base_ + signature_.parameters.size());
  }
  // What `**keywords` took.
  Dict* keywords() const { return keywords_; }
  std::string_view function_name() const { return signature_.name; }

  // Each refuses any other type. A bool is no number here, since as a rank or a size it is a slip.
  std::int64_t integer(std::size_t parameter) const;
  double number(std::size_t parameter) const;
  std::string_view text(std::size_t parameter) const;
  bool flag(std::size_t parameter) const;  // False if it is left out.
  template <class T>
  T& object(std::size_t parameter) const {
    T* const object = as_object<T>((*this)[parameter]);
    if (!object) refuse(parameter, with_article(T::name));
    return *object;
  }
  // "`dst` of `send`". Here and above, positions past the parameters are those of `rest`.
  std::string subject(std::size_t parameter) const;
  // "`dst` of `send` must be `expected`, not `2.5`"
  [[noreturn]] void refuse(std::size_t parameter, std::string_view expected) const;

  Interpreter& interpreter;
  Heap& heap;
  const CallSite& site;

 private:
  void bind(const Keyword& keyword);

  const Signature& signature_;
  std::vector<Value>& stack_;
  std::size_t base_;
  Dict* keywords_ = nullptr;
};

// A function that is written in C++.
struct Native {
  // `declaration` is a literal such as "compute(name, *inputs, out=, cost=)", where `=` marks what may be
  // left out. "x|tensor" gives a parameter a second name.
  Native(std::string_view declaration, std::function<Value(const Call&)> body);

  Signature signature;
  std::function<Value(const Call&)> run;
};

}  // namespace rehearse::detail::script
