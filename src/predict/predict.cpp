#include "stoker/predict/predict.h"

#include "base/encoding/text.h"
#include "base/lists.h"
#include "data/outline.h"
#include "data/rows.h"
#include "predict/results.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

class PredictionCursor final : public Cursor {
 public:
  PredictionCursor(ModelFunction model, std::unique_ptr<Cursor> batches, PredictOptions options)
      : model_(std::move(model)), batches_(std::move(batches)), options_(std::move(options)) {}

  std::optional<Sample> next() override {
    while (const std::optional<Batch> batch = batches_->next()) {
      if (batch->count() > 0) {
        return result_for(*batch);
      }
    }
    return std::nullopt;
  }

  /// No result is ever ready before it is asked for.
  std::optional<Sample> peek() override { return std::nullopt; }

 private:
  Batch result_for(const Batch& batch) const {
    Batch result = kept_of(batch);
    Batch outputs = model_(batch).copy();
    settle_result(outputs, batch.count());
    for (Field& field : outputs.fields()) {
      if (result.find(field.name) != nullptr) {
        throw UsageError("'", field.name, "' is both a field to keep and a result of the model");
      }
      result.set(std::move(field));
    }
    return result;
  }

  /// A copy, taken first, in case the model works in place after all.
  Batch kept_of(const Batch& batch) const {
    Batch kept;
    for (const std::string& name : options_.keep) {
      const Field field = with_place("keep", [&] { return batch.field(name); });
      if (row_count(field) != batch.count()) {
        throw UsageError("keep: expected the field '", name, "' to have a row for each of the ",
                         batch.count(), " samples, got ", row_count(field).value_or(0), " rows");
      }
      kept.set(field);
    }
    kept.set_count(batch.count());
    return kept.copy();
  }

  ModelFunction model_;
  std::unique_ptr<Cursor> batches_;
  PredictOptions options_;
};

}  // namespace

Predictions::Predictions(ModelFunction model, DataFlow flow, PredictOptions options)
    : model_(std::move(model)), flow_(std::move(flow)), options_(std::move(options)) {
  if (!model_) {
    throw UsageError("predict: the model is null");
  }
  if (!outline_of(flow_).is_batched()) {
    throw UsageError("predict: the flow must be batched; add .batch(size)");
  }
}

std::unique_ptr<Cursor> Predictions::loop() const {
  return std::make_unique<PredictionCursor>(model_, flow_.epoch(0).loop(), options_);
}

Predictions predict_batches(ModelFunction model, const DataFlow& flow,
                            const PredictOptions& options) {
  return {std::move(model), flow, options};
}

Batch predict(ModelFunction model, const DataFlow& flow, const PredictOptions& options) {
  if (outline_of(flow).is_endless) {
    throw UsageError("predict: the flow is infinite; add .take(count), or use predict_batches");
  }
  std::vector<Batch> results;
  for (Batch& result : predict_batches(std::move(model), flow, options)) {
    if (!results.empty() && !std::ranges::is_permutation(result.names(), results[0].names())) {
      throw UsageError("the model's results had the fields ", quoted_list(results[0].names()),
                       " at first, and ", quoted_list(result.names()), " from sample ",
                       sum_of(results, &Batch::count), " on");
    }
    results.push_back(std::move(result));
  }
  Batch nothing;
  nothing.set_count(0);
  return results.empty() ? nothing : joined_rows(results);
}

}  // namespace stoker
