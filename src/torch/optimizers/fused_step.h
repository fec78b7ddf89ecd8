#pragma once

#include "stoker/torch/learner.h"

namespace stoker::optimizers {

/// Does what `optimizer.step()` would, in one pass over each parameter and on the same state, with
/// the kernels behind PyTorch's `fused=True`. Returns false, having changed nothing, if there is
/// no such kernel for the optimizer or for one of its parameters.
bool try_fused_step(torch::optim::Optimizer& optimizer);

}  // namespace stoker::optimizers
