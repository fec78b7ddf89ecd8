#include "data/chain.h"

#include <utility>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {

Chain::Chain(const std::vector<OperationPointer>& operations) {
  for (const OperationPointer& operation : operations) {
    if (!operation) {
      throw UsageError("an operation is null");
    }
    OperationPointer fused = links_.empty() ? nullptr : links_.back().operation->fuse(*operation);
    if (fused) {
      links_.back().operation = std::move(fused);
    } else {
      links_.push_back({operation, random_stages_});
    }
    random_stages_ += operation->random_stages();
  }
}

std::string Chain::describe() const {
  return join(list_of(links_, [](const Link& link) { return link.operation->describe(); }), ", ");
}

void Chain::apply(Sample& sample, const Context& context, int first_stage) const {
  for (auto link = links_.begin(); link != links_.end() && !sample.is_dropped(); ++link) {
    RandomKey key = context.key();
    key.stage += first_stage + link->first_random_stage;
    Context own = context.with_key(key);
    link->operation->apply(sample, own);
  }
}

}  // namespace stoker
