#pragma once

#include "support/support.h"

namespace stoker {

/// Fits one weight to a flow's ids by noisy gradient descent with momentum. Its result depends on
/// the order of batches, the step's seed, the rate and the optimizer's state.
class LineLearner : public Learner,
                    public roles::Evaluating,
                    public roles::OptimizerState,
                    public roles::Tuning,
                    public roles::GradientScaling,
                    public roles::Distributed {
 public:
  void seed(std::uint64_t seed) override { seed_ = seed; }

  StepOutputs forward(const Batch& batch) override {
    slope_ = weight - mean_of(batch) + noise * Random({seed_}).uniform(-1, 1);
    rates_used.push_back(rates);
    std::ranges::copy(ids_in(batch), std::back_inserter(ids_used));
    return evaluate(batch);
  }
  void backward(double share) override { gradient_ += share * slope_; }
  void scale_gradients(double factor, const std::vector<std::string>& /*names*/) override {
    gradient_ *= factor;
  }
  void reduce_gradients(Group& group) override {
    const Array sum = Array::scalar(gradient_);
    group.all_reduce(sum);
    gradient_ = sum.item<double>();
  }
  void apply() override {
    momentum_ = 0.9 * momentum_ + std::exchange(gradient_, 0);
    weight -= rates[0] * momentum_;
  }
  void discard() override { gradient_ = 0; }

  StepOutputs evaluate(const Batch& batch) override {
    const double mean = mean_of(batch);
    return {{"loss", StepOutput::of((weight - mean) * (weight - mean))},
            {"mean", StepOutput::of(mean)}};
  }

  NamedArrays weights() const override { return {{weight_name, Array::scalar(weight)}}; }
  void load_weights(const NamedArrays& arrays) override {
    weight = arrays.at(weight_name).item<double>();
  }
  std::string optimizer_name() const override { return "momentum"; }
  NamedArrays optimizer_state() const override { return {{"momentum", Array::scalar(momentum_)}}; }
  void load_optimizer_state(const NamedArrays& state) override {
    momentum_ = state.at("momentum").item<double>();
  }
  Hyperparameters hyperparameters() const override { return {{"lr", rates}}; }
  void set_hyperparameter(const std::string& /*name*/, const std::vector<double>& values) override {
    rates = values;
  }

  double weight = 0;
  double noise = 1;
  std::vector<std::int64_t> ids_used;
  std::string weight_name = "weight";
  std::vector<double> rates = {0.01, 0.001};
  std::vector<std::vector<double>> rates_used;

 private:
  static std::vector<std::int64_t> ids_in(const Batch& batch) {
    return column({batch}, batch.find("id") != nullptr ? "id" : "label");
  }
  static double mean_of(const Batch& batch) {
    double sum = 0;
    for (const std::int64_t value : ids_in(batch)) {
      sum += static_cast<double>(value);
    }
    return sum / static_cast<double>(batch.count());
  }

  std::uint64_t seed_ = 0;
  double slope_ = 0;
  double gradient_ = 0;
  double momentum_ = 0;
};

/// A history without what depends on the machine's speed and memory.
inline std::vector<std::pair<std::int64_t, Metrics>> timeless(const History& history) {
  std::vector<std::pair<std::int64_t, Metrics>> records;
  for (LogRecord record : history.records) {
    std::erase_if(record.values, [](const auto& entry) {
      return entry.first.starts_with("time/") || entry.first.starts_with("speed/") ||
             entry.first.starts_with("memory/");
    });
    records.emplace_back(record.step, record.values);
  }
  return records;
}

}  // namespace stoker
