#pragma once

#include <c10/core/Event.h>

#include <future>
#include <list>
#include <optional>

#include "stoker/torch/tensors.h"

namespace stoker {

/// Copies the next batch to a GPU, on a thread and a stream of its own, during the current step.
class CopyingAhead {
 public:
  explicit CopyingAhead(at::Device device) : device_(device) {}

  /// Null withdraws those before.
  void expect(const Batch* batch);
  /// Any batch, on the device. If it was expected, it may be there already.
  TensorBatch take(const Batch& batch);

 private:
  struct Copy {
    TensorBatch tensors;
    c10::Event arrival;
  };

  struct Expected {
    /// While it is kept, no other batch can have its addresses.
    Batch batch;
    std::future<Copy> copy;
  };

  std::list<Expected>::iterator find(const Batch& batch);

  at::Device device_;
  std::optional<c10::Stream> stream_;
  std::list<Expected> expected_;
};

}  // namespace stoker
