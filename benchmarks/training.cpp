// The C++ side of training.py, which explains the method.
// Usage: time-training mlp|resnet trainer|fused|bare|bare-fused DATA THREADS WARM_UP TIMED
// Under mpirun, each rank prints its own rate.
#include <ATen/Parallel.h>
#include <torch/nn/module.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/pooling.h>
#include <torch/optim/adam.h>

#include <chrono>
#include <iostream>

#include "stoker/stoker.h"
#include "stoker/torch/learner.h"

namespace {

namespace nn = torch::nn;
using Clock = std::chrono::steady_clock;

constexpr int batch_size = 64;

nn::Conv2d convolution(int inputs, int outputs, int size, int stride) {
  return nn::Conv2d(
      nn::Conv2dOptions(inputs, outputs, size).stride(stride).padding(size / 2).bias(false));
}

class Block : public nn::Module {
 public:
  Block(int inputs, int outputs)
      : body_(convolution(inputs, outputs, 3, outputs / inputs), nn::BatchNorm2d(outputs),
              nn::ReLU(), convolution(outputs, outputs, 3, 1), nn::BatchNorm2d(outputs)) {
    register_module("body", body_);
    if (inputs != outputs) {
      shortcut_ = register_module("shortcut", convolution(inputs, outputs, 1, 2));
    }
  }

  at::Tensor forward(const at::Tensor& input) {
    return (body_->forward(input) + (shortcut_ ? shortcut_(input) : input)).relu();
  }

 private:
  nn::Sequential body_;
  nn::Conv2d shortcut_ = nullptr;
};

nn::Sequential resnet20() {
  nn::Sequential model(convolution(3, 16, 3, 1), nn::BatchNorm2d(16), nn::ReLU());
  int width = 16;
  for (const int next : {16, 16, 16, 32, 32, 32, 64, 64, 64}) {
    model->push_back(Block(std::exchange(width, next), next));
  }
  model->push_back(nn::AdaptiveAvgPool2d(1));
  model->push_back(nn::Flatten());
  model->push_back(nn::Linear(64, 10));
  return model;
}

nn::Sequential mlp() {
  return nn::Sequential(nn::Flatten(), nn::Linear(784, 128), nn::ReLU(), nn::Linear(128, 10));
}

double samples_a_second(const std::vector<std::string>& arguments) {
  const bool is_mlp = arguments.at(1) == "mlp";
  at::set_num_threads(std::stoi(arguments.at(4)));
  const std::int64_t warm_up = std::stoi(arguments.at(5));
  const std::int64_t timed = std::stoi(arguments.at(6));
  nn::Sequential model = is_mlp ? mlp() : resnet20();
  torch::optim::Adam optimizer(model->parameters());
  const stoker::image::Decode decode(
      {.color = is_mlp ? stoker::image::Color::keep : stoker::image::Color::rgb});
  const stoker::DataFlow flow =
      stoker::open(arguments.at(3))
          .shuffle()
          .map(decode, stoker::image::ToTensor())
          .batch(batch_size * stoker::world()->size(), {.drop_last = true});
  std::vector<Clock::time_point> starts;
  const auto loss = [&](const stoker::TensorBatch& batch) {
    starts.push_back(Clock::now());
    return at::cross_entropy_loss(model->forward(batch["image"]), batch["label"]);
  };
  const std::int64_t steps = warm_up + timed + 1;
  const auto outputs = [&](const stoker::TensorBatch& batch) {
    return stoker::Outputs{{"loss", loss(batch)}};
  };
  const bool is_fused = arguments.at(2).ends_with("fused");
  stoker::TorchLearner learner(model, optimizer, outputs, {.device = at::kCPU, .fused = is_fused});
  if (!arguments.at(2).starts_with("bare")) {
    stoker::Trainer(learner, flow, {.quiet = true}).fit({.steps = steps});
  } else {
    std::vector<stoker::TensorBatch> ready;
    for (const stoker::Batch& batch : flow.epoch(0)) {
      ready.emplace_back(batch);
    }
    for (std::int64_t step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      loss(ready[step % ready.size()]).backward();
      if (is_fused) {
        learner.apply();  // LibTorch's optimizers have no such step of their own.
      } else {
        optimizer.step();
      }
    }
  }
  const std::chrono::duration<double> seconds = starts.back() - starts.at(warm_up);
  return static_cast<double>(timed * batch_size) / seconds.count();
}

}  // namespace

int main(int count, char** arguments) {
  try {
    std::cout << samples_a_second({arguments, arguments + count}) << "\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
