#pragma once

#include "convert/interpreter.h"
#include "stoker/train/learner.h"

namespace stoker::python {

/// A Learner that is written in Python. It refers weakly to a
/// `stoker._train.learner_bridge.LearnerBridge`.
std::unique_ptr<Learner> make_learner(nb::handle bridge);

/// Each is a `stoker.Layer` whose values are NumPy arrays. It needs the GIL.
std::vector<Layer> to_layers(nb::handle layers);

}  // namespace stoker::python
