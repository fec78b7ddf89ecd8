#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stoker/data/data_flow.h"

namespace stoker {

/// Any model. Each field of its result has a row for each of the batch's samples, in their order.
/// It must not change the batch, and may reuse its result's memory in its next call.
using ModelFunction = std::function<Batch(const Batch&)>;

struct PredictOptions {
  /// Fields of the input to put beside the results, such as "label" or an identifier.
  std::vector<std::string> keep = {};
};

/// The results for epoch 0 of a batched flow, in its order, as a range of batches. The model runs
/// on the thread that loops, while the flow's threads prepare the next batches.
class Predictions {
 public:
  Predictions(ModelFunction model, DataFlow flow, PredictOptions options);

  std::unique_ptr<Cursor> loop() const;
  FlowIterator begin() const { return FlowIterator(loop()); }
  static std::default_sentinel_t end() { return {}; }

 private:
  ModelFunction model_;
  DataFlow flow_;
  PredictOptions options_;
};

Predictions predict_batches(ModelFunction model, const DataFlow& flow,
                            const PredictOptions& options = {});

/// The same results, joined into one batch. A field whose rows differ in shape from batch to batch
/// becomes a list of arrays. An empty flow gives a batch without fields.
Batch predict(ModelFunction model, const DataFlow& flow, const PredictOptions& options = {});

}  // namespace stoker
