#pragma once

#include <ATen/record_function.h>

#include <optional>

#include "stoker/train/learner.h"

namespace stoker {

/// While it lasts, forward passes on this thread compute in that precision.
class Autocast {
 public:
  /// `spares_backward` is for code that runs backward passes too, which would inherit it.
  Autocast(at::DeviceType device, Precision precision, bool spares_backward = false);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  void set(bool enabled, at::ScalarType type, bool caches) const;

  at::DeviceType device_;
  bool is_used_;
  bool was_enabled_ = false;
  bool was_caching_ = true;
  at::ScalarType old_type_ = at::kFloat;
  std::optional<at::CallbackHandle> at_backward_;
};

}  // namespace stoker
