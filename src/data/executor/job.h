#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "data/executor/batch_builder.h"
#include "data/executor/chooser.h"

namespace stoker {

/// The making of one item: a batch, or a single sample.
struct Job {
  Choice choice;
  /// Rows go straight into the batch, or are kept for a collator.
  std::optional<BatchBuilder> builder;
  std::vector<Sample> loaded;
  /// For each row, if bad samples are skipped: why it was, or nothing.
  std::vector<std::string> skipped;
  /// The items that the thread that takes the first row tells the source of.
  std::vector<Choice> announced;
  std::int64_t run_length = 1;
  /// How many were made before it.
  std::int64_t number = 0;
  /// Measuring takes system calls, so it is done only while there is an openmp::Loan.
  bool measures_sleep = false;

  std::atomic<std::int64_t> next_row = 0;
  std::atomic<std::int64_t> rows_done = 0;
  std::atomic<bool> failed = false;
  std::atomic<bool> used_disk = false;
  /// Added up over the threads.
  std::atomic<double> seconds = 0;
  std::atomic<double> seconds_asleep = 0;
  Sample result;

  // Guarded by the executor's mutex.
  bool done = false;
  /// Its rows are done, and the rest needs the consumer's thread.
  bool awaits_consumer = false;
  std::int64_t held_bytes = 0;
  std::exception_ptr error;
  /// Changed under the mutex, and read without.
  std::atomic<std::int64_t> error_row = 0;
};

}  // namespace stoker
