#include "models.h"

#include <torch/cuda.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/encoding/text.h"
#include "stoker/base/error.h"
#include "stoker/torch/tensors.h"

namespace classify {
namespace {

namespace nn = torch::nn;

/// Without a bias, since a batch norm follows.
nn::Conv2d convolution(std::int64_t inputs, std::int64_t outputs, int kernel, int stride = 1) {
  return nn::Conv2d(
      nn::Conv2dOptions(inputs, outputs, kernel).stride(stride).padding(kernel / 2).bias(false));
}

/// Convolutions that each halve the image until it is at most 7 pixels across, then two linear
/// layers.
class SmallNetwork final : public Network {
 public:
  explicit SmallNetwork(const Recipe& recipe) {
    constexpr std::int64_t hidden_width = 128;
    std::int64_t channels = recipe.channels();
    std::int64_t side = recipe.size;
    for (std::int64_t width = 32; side > 7; width = std::min<std::int64_t>(2 * width, 128)) {
      const std::string number = std::to_string(convolutions_.size() + 1);
      convolutions_.emplace_back(register_module("conv" + number, convolution(channels, width, 3)));
      norms_.emplace_back(register_module("bn" + number, nn::BatchNorm2d(width)));
      channels = width;
      side /= 2;
    }
    hidden_ = register_module("hidden", nn::Linear(channels * side * side, hidden_width));
    output_ = register_module("fc", nn::Linear(hidden_width, std::ssize(recipe.classes)));
  }

  at::Tensor forward(at::Tensor images) override {
    for (std::size_t layer = 0; layer < convolutions_.size(); ++layer) {
      // Pooling first leaves the norm and the ReLU a quarter of the work.
      images = norms_[layer](at::max_pool2d(convolutions_[layer](images), 2)).relu_();
    }
    return output_(at::dropout(hidden_(images.flatten(1)).relu_(), 0.2, is_training()));
  }

 private:
  std::vector<nn::Conv2d> convolutions_;
  std::vector<nn::BatchNorm2d> norms_;
  nn::Linear hidden_ = nullptr;
  nn::Linear output_ = nullptr;
};

/// Two 3x3 convolutions, or as a bottleneck 1x1, 3x3 and 1x1, added to the input.
class ResidualBlock final : public nn::Module {
 public:
  ResidualBlock(std::int64_t inputs, std::int64_t width, int stride, bool is_bottleneck)
      : outputs_(is_bottleneck ? 4 * width : width) {
    if (is_bottleneck) {
      add_layer(convolution(inputs, width, 1));
      add_layer(convolution(width, width, 3, stride));
      add_layer(convolution(width, outputs_, 1));
    } else {
      add_layer(convolution(inputs, width, 3, stride));
      add_layer(convolution(width, width, 3));
    }
    if (stride != 1 || inputs != outputs_) {
      downsample_ = register_module(
          "downsample",
          nn::Sequential(convolution(inputs, outputs_, 1, stride), nn::BatchNorm2d(outputs_)));
    }
  }

  std::int64_t outputs() const { return outputs_; }

  at::Tensor forward(const at::Tensor& input) {
    at::Tensor branch = input;
    for (std::size_t layer = 0; layer < convolutions_.size(); ++layer) {
      branch = norms_[layer](convolutions_[layer](layer == 0 ? branch : branch.relu_()));
    }
    return branch.add_(downsample_ ? downsample_->forward(input) : input).relu_();
  }

 private:
  void add_layer(const nn::Conv2d& layer) {
    const std::string number = std::to_string(convolutions_.size() + 1);
    convolutions_.emplace_back(register_module("conv" + number, layer));
    norms_.emplace_back(
        register_module("bn" + number, nn::BatchNorm2d(layer->options.out_channels())));
  }

  std::int64_t outputs_;
  std::vector<nn::Conv2d> convolutions_;
  std::vector<nn::BatchNorm2d> norms_;
  nn::Sequential downsample_ = nullptr;
};

struct ResNetLayout {
  std::array<int, 4> blocks;
  bool is_bottleneck;
};

class ResNet final : public Network {
 public:
  ResNet(const ResNetLayout& layout, std::int64_t classes)
      : stem_(register_module("conv1", convolution(3, 64, 7, 2))),
        stem_norm_(register_module("bn1", nn::BatchNorm2d(64))) {
    std::int64_t channels = 64;
    for (int stage = 0; stage < std::ssize(layout.blocks); ++stage) {
      nn::Sequential blocks;
      for (int index = 0; index < layout.blocks[stage]; ++index) {
        const int stride = stage > 0 && index == 0 ? 2 : 1;
        const auto block =
            std::make_shared<ResidualBlock>(channels, 64 << stage, stride, layout.is_bottleneck);
        channels = block->outputs();
        blocks->push_back(block);
      }
      stages_.emplace_back(register_module("layer" + std::to_string(stage + 1), blocks));
    }
    output_ = register_module("fc", nn::Linear(channels, classes));
    for (const std::shared_ptr<nn::Module>& module : modules(/*include_self=*/false)) {
      if (const auto* layer = module->as<nn::Conv2d>()) {
        nn::init::kaiming_normal_(layer->weight, 0, torch::kFanOut, torch::kReLU);
      }
    }
  }

  at::Tensor forward(at::Tensor images) override {
    images = at::max_pool2d(stem_norm_(stem_(images)).relu_(), 3, 2, 1);
    for (nn::Sequential& stage : stages_) {
      images = stage->forward(images);
    }
    return output_(images.mean({2, 3}));
  }

 private:
  nn::Conv2d stem_;
  nn::BatchNorm2d stem_norm_;
  std::vector<nn::Sequential> stages_;
  nn::Linear output_ = nullptr;
};

}  // namespace

std::shared_ptr<Network> make_network(const Recipe& recipe) {
  if (recipe.model == "small") {
    return std::make_shared<SmallNetwork>(recipe);
  }
  const std::map<std::string, ResNetLayout> layouts = {{"resnet18", {{2, 2, 2, 2}, false}},
                                                       {"resnet34", {{3, 4, 6, 3}, false}},
                                                       {"resnet50", {{3, 4, 6, 3}, true}},
                                                       {"resnet101", {{3, 4, 23, 3}, true}},
                                                       {"resnet152", {{3, 8, 36, 3}, true}}};
  if (!layouts.contains(recipe.model)) {
    throw stoker::UsageError("unknown model '", recipe.model, "'; expected 'small', ",
                             stoker::quoted_keys(layouts));
  }
  return std::make_shared<ResNet>(layouts.at(recipe.model), std::ssize(recipe.classes));
}

at::Device device_named(const std::string& name) {
  if (name.empty()) {
    return stoker::default_device();
  }
  const int cuda_devices = torch::cuda::device_count();  // NOLINT(*-signed-char-misuse)
  std::vector<std::string> names = {"cpu"};
  for (int index = 0; index < cuda_devices; ++index) {
    names.push_back("cuda:" + std::to_string(index));
  }
  if (std::ranges::count(names, name == "cuda" ? "cuda:0" : name) == 0) {
    throw stoker::UsageError("unknown device '", name, "'; expected one of ",
                             stoker::quoted_list(names));
  }
  return at::Device(name);
}

}  // namespace classify
