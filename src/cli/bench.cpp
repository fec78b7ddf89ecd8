#include <sys/resource.h>

#include <ctime>
#include <iostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "base/progress_bar.h"
#include "base/stopwatch.h"
#include "cli/commands.h"
#include "data/outline.h"
#include "stoker/base/error.h"
#include "stoker/image/operations.h"

namespace stoker::cli {
namespace {

struct Measurement {
  std::int64_t samples = 0;
  double seconds = 0;
  double cpu_seconds = 0;
};

/// Takes items, across epochs, until `seconds` have passed and at least one has come.
Measurement consume(Reader& reader, double seconds, std::string_view title) {
  constexpr double ticks_per_second = 1000;
  Measurement measurement;
  ProgressBar bar("");
  const std::clock_t cpu_start = std::clock();
  const Stopwatch stopwatch;
  while (measurement.samples == 0 || measurement.seconds < seconds) {
    if (const std::optional<Batch> batch = reader.next()) {
      measurement.samples += batch->count();
    }
    measurement.seconds = stopwatch.seconds();
    bar.update(title, static_cast<std::int64_t>(measurement.seconds * ticks_per_second),
               static_cast<std::int64_t>(seconds * ticks_per_second));
  }
  measurement.cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  return measurement;
}

std::int64_t peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

DataFlow make_flow(const BenchArguments& arguments) {
  DataFlow flow = arguments.open().shuffle().prefetch({.threads = arguments.threads});
  if (flow.size() == 0) {
    throw DataError(arguments.path, ": there are no samples to load");
  }
  if (arguments.recipe == "none") {
    return flow;  // Unbatched, since its images may differ in size.
  }
  return with_recipe(flow.map(image::Decode()), arguments.recipe, arguments.size)
      .map(image::ToTensor(image::imagenet_mean, image::imagenet_std))
      .batch(arguments.batch_size);
}

}  // namespace

DataFlow with_recipe(const DataFlow& flow, const std::string& recipe, int size) {
  if (recipe == "train") {
    return flow.map(image::RandomResizedCrop(size), image::RandomFlip());
  }
  return recipe == "val" ? flow.map(image::Resize(size + size / 7), image::CenterCrop(size)) : flow;
}

void run_bench(const BenchArguments& arguments) {
  const DataFlow flow = make_flow(arguments);
  Reader reader = flow.read();
  consume(reader, arguments.seconds / 5, "Warming up");
  const Measurement measured = consume(reader, arguments.seconds, "Measuring");
  const auto samples = static_cast<double>(measured.samples);
  const double rate = samples / measured.seconds;
  const FlowStats stats = flow.stats();
  if (!arguments.json) {
    std::cout << format_count(static_cast<std::int64_t>(rate)) << " samples/s on "
              << thread_count(flow) << " threads, at "
              << format_fixed(1e6 * measured.cpu_seconds / samples, 1)
              << " us of CPU time each; peak memory " << format_bytes(peak_memory_bytes()) << "\n"
              << stats;
    return;
  }
  Json stages = Json::array();
  for (const StageStats& stage : stats.stages) {
    stages.push_back(
        {{"name", stage.name},
         {"seconds_per_sample", stage.seconds / static_cast<double>(stats.samples_loaded)}});
  }
  std::cout << to_text({{"samples_per_second", rate},
                        {"cpu_seconds_per_sample", measured.cpu_seconds / samples},
                        {"peak_memory_bytes", peak_memory_bytes()},
                        {"samples", measured.samples},
                        {"seconds", measured.seconds},
                        {"threads", thread_count(flow)},
                        {"stages", stages}})
            << "\n";
}

}  // namespace stoker::cli
