#include <map>

#include "base/memory/allocator.h"
#include "base/threads/core_sharing.h"
#include "cli/open_options.h"
#include "cli/program.h"
#include "commands.h"

namespace classify {
namespace {

using stoker::cli::at_least;

constexpr const char* device_help = "cpu, cuda or cuda:N (default: cuda if there is one)";
constexpr int stopped_status = 3;

void add_data_options(CLI::App& command, TrainArguments& arguments) {
  command
      .add_option("DATA", arguments.data,
                  "Labelled images: a pack, class folders, a table, a list, and so on")
      ->required();
  command.add_option("--run-dir", arguments.run_dir, "Folder for weights, metrics and the log")
      ->required();
  CLI::Option* validation = command.add_option("--val", arguments.validation_data,
                                               "Validation data, which picks the best epoch");
  CLI::Option* validation_split =
      command.add_option("--val-split", arguments.validation_split,
                         "The split of --val, or else of DATA, to validate on");
  command
      .add_option("--val-share", arguments.validation_share,
                  "Without --val, the fraction of DATA for validation; 0 for none")
      ->check(CLI::Range(0.0, 0.9))
      ->excludes(validation)
      ->excludes(validation_split);
  command.add_option("--test", arguments.test_data, "Test data, scored once at the end");
  command.add_option("--test-split", arguments.test_split,
                     "The split of --test, or else of DATA, to test on");
}

void add_recipe_options(CLI::App& command, TrainArguments& arguments) {
  command.add_option("--model", arguments.choices.model, "Model architecture")
      ->check(
          CLI::IsMember({"small", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"}));
  command
      .add_option("--size", arguments.choices.size,
                  "Input size (default: that of tiny images; else 64, or 224 for a ResNet)")
      ->check(CLI::Range(8, 2048));
  command
      .add_option("--augment", arguments.choices.augment,
                  "Augmentation. shift: pad, crop and flip; crop: random resized crop and flip")
      ->check(CLI::IsMember({"auto", "none", "shift", "crop"}));
  command.add_option("--epochs", arguments.epochs, "Number of epochs")->check(at_least(1));
  command.add_option("--batch-size", arguments.batch_size, "Batch size, over all ranks")
      ->check(at_least(1));
  command
      .add_option("--lr", arguments.learning_rate,
                  "Peak learning rate of AdamW (default: 0.003, or 0.001 for a ResNet)")
      ->check(at_least(0));
  command.add_option("--weight-decay", arguments.weight_decay, "Weight decay")->check(at_least(0));
  command.add_option("--seed", arguments.seed,
                     "Random seed of initialization, shuffling and augmentation");
}

void add_train(CLI::App& program, TrainArguments& arguments) {
  CLI::App& command = *program.add_subcommand(
      "train", "Train a classifier. After an interruption, the same command resumes");
  command.option_defaults()->always_capture_default();
  add_data_options(command, arguments);
  add_recipe_options(command, arguments);
  command.add_option("--checkpoint-every", arguments.checkpoint_every,
                     "Checkpoint every N steps, as well as every epoch and every 10 minutes");
  static const std::map<std::string, stoker::Resume> resume_modes = {
      {"auto", stoker::Resume::automatic},
      {"never", stoker::Resume::never},
      {"force", stoker::Resume::force}};
  command
      .add_option_function<std::string>(
          "--resume", [&](const std::string& mode) { arguments.resume = resume_modes.at(mode); },
          "auto: resume the same run; never: refuse; force: resume a changed one")
      ->check(CLI::IsMember({"auto", "never", "force"}));
  command
      .add_option("--sync", arguments.sync,
                  "Distributed training under mpirun: all-reduce, local SGD, or a parameter server")
      ->check(CLI::IsMember({"all-reduce", "local", "server"}));
  command.add_option("--sync-every", arguments.sync_every, "Steps between averages or pushes")
      ->check(at_least(1));
  command.add_option("--device", arguments.device, device_help);
  command.add_option("--threads", arguments.loader_threads,
                     "Data loading threads (default: one per core)");
  command.add_flag("--quiet", arguments.quiet, "Show no progress");
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  stoker::cli::add_open_options(command, arguments.open_options);
  command.callback([&] {
    try {
      train(arguments);
    } catch (const stoker::Stopped&) {
      throw CLI::RuntimeError(stopped_status);
    }
  });
}

void add_predict(CLI::App& program, PredictArguments& arguments) {
  CLI::App& command = *program.add_subcommand("predict", "Classify images with a trained run");
  command.add_option("RUN_DIR", arguments.run_dir, "The folder of a run")->required();
  command.add_option("IMAGES", arguments.images, "Image files, or folders of them")->required();
  command.add_option("--top", arguments.top, "Print the top K classes of each image")
      ->check(at_least(1))
      ->capture_default_str();
  command.add_option("--device", arguments.device, device_help);
  CLI::Option* json =
      command.add_flag("--json", arguments.json, "Print a line of JSON for each image");
  command
      .add_flag("--csv", arguments.csv, "Print CSV with a header, safe to open in a spreadsheet")
      ->excludes(json);
  command.callback([&] { predict(arguments); });
}

}  // namespace
}  // namespace classify

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in the options above throws here.
int main(int argc, char** argv) {
  stoker::keep_freed_memory();
  stoker::allow_pinning();
  CLI::App program("Trains image classifiers and applies them.", "stoker-classify");
  classify::TrainArguments train;
  classify::PredictArguments predict;
  classify::add_train(program, train);
  classify::add_predict(program, predict);
  return stoker::cli::run_program(program, argc, argv);
}
