#pragma once

#include "stoker/train/callback.h"

namespace stoker {

/// Fills the report's inspector for a run without `Inspect`, at little cost: weights and gradients
/// alone, at some epochs' ends, and not for a very large model.
class LightInspection final : public Callback {
 public:
  std::string name() const override { return "LightInspection"; }
  void before_run(Run& run) override;
  void after_backward(Run& run) override;

 private:
  bool is_wanted_ = false;
  double next_seconds_ = 0;
};

}  // namespace stoker
