#include "evaluation.h"

#include <algorithm>

namespace stoker {

Evaluation::Evaluation(torch::nn::Module& model) : model_(model) {
  for (const at::Tensor& buffer : model.buffers()) {
    if (buffer.defined() && buffer.layout() == at::kStrided) {
      buffers_.emplace_back(buffer, buffer.detach().clone());
    }
  }
}

void Evaluation::after_batch() {
  if (std::ranges::any_of(model_.modules(), &torch::nn::Module::is_training)) {
    model_.eval();
    restore_buffers();
  }
}

void Evaluation::restore_buffers() {
  for (const auto& [buffer, value] : buffers_) {
    if (buffer.sizes() != value.sizes()) {
      buffer.set_data(value.clone());
    } else if (!buffer.equal(value)) {  // Not all can be written to.
      buffer.detach().copy_(value);
    }
  }
}

}  // namespace stoker
