#pragma once

#include "stoker/torch/step.h"

namespace stoker {

/// Detaches an output. From a GPU it starts a copy to the host, so that reading it later does not
/// wait for the steps that have been queued since.
StepOutput to_step_output(const std::string& name, const Output& output);
StepOutputs to_step_outputs(const Outputs& outputs);

}  // namespace stoker
