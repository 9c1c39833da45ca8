#pragma once

#include <deque>
#include <memory>

#include "formats/models/graphnet/call.h"
#include "script/budget.h"

namespace rehearse::detail::graphnet {

// The tensors and numbers of a `forward`, which its calls may change in place and through views. It turns
// those calls into ones that change nothing. Until a call takes it, a term of the kind `value` holds the
// position of an object.
class Objects {
 public:
  explicit Objects(script::Budget& budget) : budget_(budget) {}

  Term argument(std::string name, bool is_number);
  // Gives the call's result, which is the changed object itself if the call works in place.
  Term apply(TorchCall call);
  // Names what each object in the term holds now. It is read at `place`.
  void settle(Term& term, Location place);
  bool holds_parts(const Term& term) const { return term.is_value() && objects_[term.integer].parts; }

  // Without the writes through views that neither a call nor `outputs` sees.
  std::vector<TorchCall> calls_for(Term outputs) &&;

 private:
  struct Object {
    std::string value;
    std::size_t owner;  // Of its elements. That may be itself.
    std::size_t base;
    std::shared_ptr<const TorchCall> view;   // What made it of `base`, unless it is an owner.
    std::shared_ptr<const TorchCall> parts;  // What made it, if it is a tuple.
    std::size_t seen_writes = 0;             // Of those to the owner's elements. An owner has seen them all.
    bool is_dense = false;
  };

  Term add(Object object, bool is_number, bool is_batched);
  Object view_of(std::size_t base, TorchCall view) const;
  void give_meaning(TorchCall& call) const;
  std::string append(TorchCall call);
  std::string carry(const Object& view, const Object& from, const Object& to, Location place);
  void refresh(std::size_t position, Location place);
  void write(std::size_t position, std::string value, Location place);

  script::Budget& budget_;
  std::deque<Object> objects_;
  std::vector<TorchCall> calls_;
};

}  // namespace rehearse::detail::graphnet
