#include "stoker/predict/predictor.h"

#include "predict/batcher.h"

namespace stoker {
namespace {

void keep_promises(std::vector<Answer> answers) {
  for (Answer& answer : answers) {
    auto& promise = *static_cast<std::promise<Sample>*>(answer.ticket.get());
    answer.error ? promise.set_exception(answer.error)
                 : promise.set_value(std::move(answer.result));
  }
}

}  // namespace

Predictor::Predictor(ModelFunction model, const PredictorOptions& options)
    : batcher_(std::make_unique<Batcher>(std::move(model), keep_promises, options)) {}

Predictor::~Predictor() = default;

std::future<Sample> Predictor::submit(const Sample& sample) {
  const auto promise = std::make_shared<std::promise<Sample>>();
  std::future<Sample> future = promise->get_future();
  batcher_->submit(sample, promise);
  return future;
}

void Predictor::close() { batcher_->close(); }

PredictorStats Predictor::stats() const { return batcher_->stats(); }

}  // namespace stoker
