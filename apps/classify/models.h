#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string>

#include "recipe.h"

namespace classify {

/// Maps a batch of images to a score for each class.
class Network : public torch::nn::Module {
 public:
  virtual at::Tensor forward(at::Tensor images) = 0;
};

/// The recipe's model, with weights drawn from LibTorch's generator. The ResNets have torchvision's
/// layout, parameter names and initialization.
std::shared_ptr<Network> make_network(const Recipe& recipe);

/// The device of that name, or for an empty name the default.
at::Device device_named(const std::string& name);

}  // namespace classify
