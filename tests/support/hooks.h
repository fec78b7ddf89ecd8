#pragma once

#include <functional>
#include <utility>

#include "stoker/train/callback.h"

namespace stoker {

/// Calls a function at every hook, with the hook's name.
class Hooks final : public Callback {
 public:
  using Function = std::function<void(std::string_view hook, Run& run)>;

  explicit Hooks(Function function) : function_(std::move(function)) {}

  std::string name() const override { return "Hooks"; }
  void before_run(Run& run) override { function_("before_run", run); }
  void before_epoch(Run& run) override { function_("before_epoch", run); }
  void before_step(Run& run) override { function_("before_step", run); }
  void after_step(Run& run) override { function_("after_step", run); }
  void after_epoch(Run& run) override { function_("after_epoch", run); }
  void after_run(Run& run) override { function_("after_run", run); }

 private:
  Function function_;
};

inline Hooks stop_at(std::int64_t step) {
  return Hooks([step](std::string_view hook, Run& run) {
    if (hook == "after_step" && run.progress().step == step) {
      run.request_stop();
    }
  });
}

}  // namespace stoker
