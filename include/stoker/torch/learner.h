#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "stoker/torch/tensors.h"
#include "stoker/train/learner.h"

namespace torch::nn {
class Module;
}  // namespace torch::nn

namespace torch::optim {
class Optimizer;
}  // namespace torch::optim

namespace stoker {

/// What a step returns: scalars, each a mean over the batch. Training minimizes "loss".
using Outputs = std::map<std::string, at::Tensor>;
using StepFunction = std::function<Outputs(const TensorBatch&)>;

struct TorchLearnerOptions {
  /// Where the model and the batches go. By default a CUDA device if there is one.
  std::optional<at::Device> device = {};
  /// On the CPU, turns on LibTorch's deterministic algorithms for the whole process. Without them
  /// some operations do not repeat bit for bit, and so neither does a resumed run.
  bool deterministic = true;
};

/// Trains any torch::nn::Module. The same step serves for training and evaluation; the module's
/// mode and the recording of gradients are set around it.
///
/// Any optimizer can train. Saving and scheduling need SGD, Adam, AdamW, RMSprop or Adagrad.
class TorchLearner : public Learner {
 public:
  /// `optimizer` must outlive the learner.
  TorchLearner(std::shared_ptr<torch::nn::Module> model, torch::optim::Optimizer& optimizer,
               StepFunction step, const TorchLearnerOptions& options = {});

  /// For module holders, such as torch::nn::Sequential and those made by TORCH_MODULE.
  template <typename Holder>
  requires requires(const Holder& holder) { holder.ptr(); }
  TorchLearner(const Holder& model, torch::optim::Optimizer& optimizer, StepFunction step,
               const TorchLearnerOptions& options = {})
      : TorchLearner(model.ptr(), optimizer, std::move(step), options) {}

  at::Device device() const { return device_; }

  void seed(std::uint64_t seed) override;
  StepOutputs backward(const Batch& batch, double weight) override;
  void apply() override;
  void discard() override;
  StepOutputs evaluate(const Batch& batch) override;
  NamedArrays weights() const override;
  void load_weights(const NamedArrays& weights) override;
  std::string optimizer_name() const override;
  NamedArrays optimizer_state() const override;
  void load_optimizer_state(const NamedArrays& state) override;
  Hyperparameters hyperparameters() const override;
  void set_hyperparameter(const std::string& name, const std::vector<double>& values) override;

 private:
  std::shared_ptr<torch::nn::Module> model_;
  torch::optim::Optimizer& optimizer_;
  StepFunction step_;
  at::Device device_;
};

/// Sets every parameter and buffer of a model. Throws DataError, changing nothing, if any is
/// missing, extra or of another shape.
void load_weights(torch::nn::Module& model, const NamedArrays& weights);
void load_weights(torch::nn::Module& model, const std::filesystem::path& safetensors);

}  // namespace stoker
