#pragma once

// What each page's C++ blocks take for granted. gather_cpp.py runs those of loading-data.md in a
// class derived from LoadingDataPage, and then calls `check`.

#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/optim/rmsprop.h>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "stoker/stoker.h"
#include "stoker/torch/learner.h"

namespace manual {

namespace image = stoker::image;
namespace nn = torch::nn;

inline void require(bool holds, const std::string& claim) {
  if (!holds) {
    throw std::logic_error("it is not true that " + claim);
  }
}

inline stoker::Array two_points() { return stoker::Array::of<float>({3, 4, 6, 8}, {2, 2}); }

struct Page {
  static void check() {}
};

struct LoadingDataPage : Page {
  stoker::Array array = stoker::Array::of<std::uint8_t>({1, 2, 3, 4}, {2, 2});
};

struct DataframesPage {
  DataframesPage() { stoker::frames::Frame(stoker::Batch{{"x", two_points()}}).export_to(&input); }

  void check() {
    const stoker::Batch columns = stoker::frames::Frame(&output).collect();
    require(columns["norm"] == stoker::Array::of<float>({5, 10}), "the norms are 5 and 10");
  }

  ArrowArrayStream input = {};
  ArrowArrayStream output = {};
};

struct InferencePage : Page {
  nn::Sequential model{nn::Flatten(), nn::Linear(3 * 8 * 8, 3)};
  stoker::DataFlow flow =
      stoker::open("photos/val").map(image::Resize(8, 8), image::ToTensor()).batch(4);
  stoker::Array pixels = (*flow.epoch(0).begin())["image"].row(0);
};

struct TrainingPage : Page {
  nn::Linear g{2, 2};
  nn::Linear c{2, 1};
  torch::optim::Adam adam{g->parameters()};
  torch::optim::RMSprop rms{c->parameters()};
  stoker::StepFunction update = [](const stoker::TensorBatch&) { return stoker::Outputs{}; };
};

/// The model has a backbone and a head, and the file has the backbone's weights and an "fc".
struct FineTuningPage {
  FineTuningPage() {
    const stoker::NamedArrays stored = {{"weight", two_points()}, {"fc.weight", two_points()}};
    stoker::save_safetensors("resnet50.safetensors", {.arrays = stored});
  }

  void check() const {
    require(stoker::to_array(backbone->weight) == two_points(), "the backbone was loaded");
  }

  nn::Linear backbone{nn::LinearOptions(2, 2).bias(false)};
  nn::Sequential model{{"backbone", backbone}, {"head", nn::Linear(2, 1)}};
};

}  // namespace manual
