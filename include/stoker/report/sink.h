#pragma once

#include <cstdint>

#include "stoker/report/history.h"

namespace stoker {

/// A place that logged values go to, such as an experiment tracker. It is called on the training
/// loop's thread, which waits for it. If it throws, the run warns and goes on.
class Sink {
 public:
  virtual ~Sink() = default;

  /// The run begins or resumes after `step` steps. Points that an earlier attempt sent for later
  /// steps are stale.
  virtual void start(std::int64_t /*step*/) {}
  /// The record's arrays may share the memory of whoever logged them: copy those that you keep.
  virtual void write(const LogRecord& record) = 0;
  /// Called before a checkpoint is saved, and when the run ends.
  virtual void flush() {}
};

}  // namespace stoker
