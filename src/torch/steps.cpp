#include "stoker/torch/steps.h"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include "stoker/base/error.h"

namespace stoker::steps {
namespace {

at::Tensor squared_error(const at::Tensor& prediction, const at::Tensor& target) {
  if (prediction.sizes() != target.sizes()) {  // Broadcasting would give a wrong loss.
    throw UsageError("the model gives ", prediction.sizes(), " for a target of ", target.sizes());
  }
  return at::mse_loss(prediction, target);
}

/// Written without masks that select, whose sizes would make a GPU wait.
Outputs score_classes(const at::Tensor& scores, const at::Tensor& target,
                      const ClassificationOptions& options, bool with_confusion) {
  const bool is_training = c10::GradMode::is_enabled();
  const bool is_soft = target.is_floating_point();
  const at::Tensor given = is_soft ? target : target.to(at::kLong);
  const at::Tensor loss = at::cross_entropy_loss(scores, given, {}, at::Reduction::Mean,
                                                 is_soft ? -100 : options.ignore,
                                                 is_training ? options.label_smoothing : 0);
  const at::Tensor label = is_soft ? target.argmax(1) : given;
  const at::Tensor counted = label.ne(is_soft ? -1 : options.ignore);
  const at::Tensor count = counted.sum();
  const auto share = [&](const at::Tensor& hits) {
    return Mean(hits.logical_and(counted).sum().div(count), count);
  };
  const at::Tensor predicted = scores.argmax(1);
  Outputs outputs = {{"loss", Mean(loss, count)}, {"accuracy", share(predicted.eq(label))}};
  const std::int64_t classes = scores.size(1);
  if (options.top_k > 1) {
    const at::Tensor top =
        std::get<1>(scores.topk(std::min<std::int64_t>(options.top_k, classes), 1));
    outputs[concat("top", options.top_k)] = share(top.eq(label.unsqueeze(1)).any(1));
  }
  if (with_confusion && !is_training) {
    const at::Tensor cells = label.mul(classes).add(predicted).mul(counted).flatten();
    outputs["confusion"] = Sum(at::zeros({classes * classes}, label.options())
                                   .index_add_(0, cells, counted.flatten().to(at::kLong))
                                   .view({classes, classes}));
  }
  return outputs;
}

Outputs score_next(const Forward& model, const at::Tensor& whole, const NextStepOptions& options) {
  if (whole.dim() < 2 || whole.size(1) < 2) {
    throw UsageError("next_step: '", options.input, "' must be batch x time, with a length of 2 ",
                     "or more, but is ", whole.sizes());
  }
  const at::Tensor input = whole.slice(1, 0, -1);
  const at::Tensor target = whole.slice(1, 1);
  if (whole.is_floating_point()) {
    return Outputs{
        {"loss", Mean(squared_error(model(input), target), static_cast<double>(target.numel()))}};
  }
  const at::Tensor tokens = input.to(at::kLong);
  const at::Tensor scores = model(tokens.masked_fill(tokens.eq(options.ignore), 0));
  return score_classes(scores.flatten(0, -2), target.flatten(), {.ignore = options.ignore},
                       /*with_confusion=*/false);
}

}  // namespace

StepFunction classification(Forward model, const ClassificationOptions& options) {
  // A matrix for each batch would cost more than the model beyond this.
  constexpr std::int64_t max_confused_classes = 2000;
  return [model = std::move(model), options](const TensorBatch& batch) {
    const at::Tensor scores = model(batch[options.input]);
    return score_classes(scores, batch[options.target], options,
                         scores.size(1) <= max_confused_classes);
  };
}

StepFunction supervised(Forward model, Loss loss, const SupervisedOptions& options) {
  return [model = std::move(model), loss = std::move(loss), options](const TensorBatch& batch) {
    return Outputs{{"loss", loss(model(batch[options.input]), batch[options.target])}};
  };
}

StepFunction autoencoder(Forward model, const AutoencoderOptions& options) {
  return supervised(std::move(model), options.loss ? options.loss : Loss(squared_error),
                    {options.input, options.input});
}

StepFunction next_step(Forward model, const NextStepOptions& options) {
  return [model = std::move(model), options](const TensorBatch& batch) {
    return score_next(model, batch[options.input], options);
  };
}

StepFunction next_step_carrying(Recurrent model, const NextStepOptions& options) {
  return [model = std::move(model), options](const TensorBatch& batch, Carried& carried) {
    const auto forward = [&](const at::Tensor& input) {
      // The number of rows is kept as a shape, which can be read without waiting for a GPU.
      if (!carried.contains("stoker.rows") || carried.at("stoker.rows").size(0) != input.size(0)) {
        carried = {{"stoker.rows", at::zeros({input.size(0)})}};
      }
      return model(input, carried);
    };
    return score_next(forward, batch[options.input], options);
  };
}

}  // namespace stoker::steps
