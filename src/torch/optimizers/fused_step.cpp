#include "fused_step.h"

#include <ATen/Functions.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/sgd.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace stoker::optimizers {
namespace {

using ParameterGroup = torch::optim::OptimizerParamGroup;
using Tensors = std::vector<at::Tensor>;

/// The kernels walk through the memory of all their tensors alike, and do not check that.
bool has_same_layout(const at::Tensor& tensor, const at::Tensor& parameter) {
  return !tensor.defined() ||
         (tensor.layout() == at::kStrided && tensor.dtype() == parameter.dtype() &&
          tensor.device() == parameter.device() && tensor.sizes() == parameter.sizes() &&
          (tensor.strides() == parameter.strides() ||
           (tensor.is_contiguous() && parameter.is_contiguous())));
}

bool has_kernel(const at::Tensor& parameter) {
  return parameter.layout() == at::kStrided && parameter.is_non_overlapping_and_dense() &&
         (parameter.is_cpu() || parameter.is_cuda()) &&
         (parameter.scalar_type() == at::kFloat || parameter.scalar_type() == at::kDouble) &&
         has_same_layout(parameter.grad(), parameter);
}

/// What one call of a kernel takes.
struct Operands {
  Tensors parameters;
  Tensors gradients;
  Tensors means;
  Tensors squares;
  Tensors highest_squares;
};

/// Parameters can share a call if they are alike in device, type and number of steps.
class Calls {
 public:
  Operands& add(const at::Tensor& parameter, std::int64_t step) {
    Operands& call = calls_[{step, parameter.get_device(), parameter.scalar_type()}];
    call.parameters.push_back(parameter);
    call.gradients.push_back(parameter.grad());
    return call;
  }

  void run(const auto& kernel) const {
    for (const auto& [key, operands] : calls_) {
      kernel(operands, std::get<0>(key));
    }
  }

 private:
  std::map<std::tuple<std::int64_t, int, at::ScalarType>, Operands> calls_;
};

template <typename State>
State& state_of(torch::optim::Optimizer& optimizer, const at::Tensor& parameter) {
  auto& state = optimizer.state()[parameter.unsafeGetTensorImpl()];
  if (!state) {
    state = std::make_unique<State>();
  }
  return static_cast<State&>(*state);
}

/// Zeros at first. State that a plain step has made keeps its layout when the model changes its
/// own, and is then brought in line.
const at::Tensor& prepared(at::Tensor& state, const at::Tensor& parameter) {
  if (!state.defined()) {
    state = at::zeros_like(parameter);
  } else if (!has_same_layout(state, parameter)) {
    state = at::empty_like(parameter).copy_(state);
  }
  return state;
}

template <typename Options, typename State>
void step_adam(torch::optim::Optimizer& optimizer, ParameterGroup& group) {
  const auto& options = static_cast<const Options&>(group.options());
  Calls calls;
  for (const at::Tensor& parameter : group.params()) {
    if (!parameter.grad().defined()) {
      continue;
    }
    auto& state = state_of<State>(optimizer, parameter);
    Operands& call = calls.add(parameter, ++state.step());
    call.means.push_back(prepared(state.exp_avg(), parameter));
    call.squares.push_back(prepared(state.exp_avg_sq(), parameter));
    if (options.amsgrad()) {
      call.highest_squares.push_back(prepared(state.max_exp_avg_sq(), parameter));
    }
  }
  calls.run([&](const Operands& call, std::int64_t step) {
    const Tensors steps(call.parameters.size(),
                        at::full({}, step, call.parameters[0].options().dtype(at::kFloat)));
    const auto kernel = [](const auto&... arguments) {
      std::is_same_v<Options, torch::optim::AdamWOptions> ? at::_fused_adamw_(arguments...)
                                                          : at::_fused_adam_(arguments...);
    };
    kernel(call.parameters, call.gradients, call.means, call.squares, call.highest_squares, steps,
           options.lr(), std::get<0>(options.betas()), std::get<1>(options.betas()),
           options.weight_decay(), options.eps(), options.amsgrad(), /*maximize=*/false);
  });
}

void step_sgd(torch::optim::Optimizer& optimizer, ParameterGroup& group) {
  const auto& options = static_cast<const torch::optim::SGDOptions&>(group.options());
  Calls calls;
  for (const at::Tensor& parameter : group.params()) {
    if (parameter.grad().defined() && options.momentum() == 0) {
      calls.add(parameter, 1);
    } else if (parameter.grad().defined()) {
      at::Tensor& momentum =
          state_of<torch::optim::SGDParamState>(optimizer, parameter).momentum_buffer();
      Operands& call = calls.add(parameter, momentum.defined() ? 1 : 0);
      call.means.push_back(prepared(momentum, parameter));
    }
  }
  calls.run([&](const Operands& call, std::int64_t step) {
    at::_fused_sgd_(call.parameters, call.gradients, call.means, options.weight_decay(),
                    options.momentum(), options.lr(), options.dampening(), options.nesterov(),
                    /*maximize=*/false, /*is_first_step=*/step == 0);
  });
}

using GroupStep = void (*)(torch::optim::Optimizer&, ParameterGroup&);

/// The type must match exactly, since a class derived from one of these may step differently.
GroupStep fused_step_of(const torch::optim::Optimizer& optimizer) {
  if (typeid(optimizer) == typeid(torch::optim::Adam)) {
    return step_adam<torch::optim::AdamOptions, torch::optim::AdamParamState>;
  }
  if (typeid(optimizer) == typeid(torch::optim::AdamW)) {
    return step_adam<torch::optim::AdamWOptions, torch::optim::AdamWParamState>;
  }
  return typeid(optimizer) == typeid(torch::optim::SGD) ? step_sgd : nullptr;
}

}  // namespace

bool try_fused_step(torch::optim::Optimizer& optimizer) {
  const GroupStep step = fused_step_of(optimizer);
  const auto has_kernels = [](const ParameterGroup& group) {
    return std::ranges::all_of(group.params(), [](const at::Tensor& parameter) {
      return !parameter.grad().defined() || has_kernel(parameter);
    });
  };
  if (step == nullptr || !std::ranges::all_of(optimizer.param_groups(), has_kernels)) {
    return false;
  }
  const at::NoGradGuard no_gradients;
  for (ParameterGroup& group : optimizer.param_groups()) {
    step(optimizer, group);
  }
  return true;
}

}  // namespace stoker::optimizers
