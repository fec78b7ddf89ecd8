#pragma once

#include <stoker/stoker.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// The command line that all the examples share.
namespace example {

/// A flag of one example, which takes a value.
struct Option {
  std::string name;
  std::string help;
  /// The first is the default. Without any, it takes any text and is empty by default.
  std::vector<std::string> choices = {};
};

struct Program {
  std::string summary;
  /// What DATA must be.
  std::string data;
  std::vector<Option> options = {};
};

struct Arguments {
  const std::string& operator[](const std::string& option) const { return options.at(option); }

  /// Lets Ctrl-C save the run. A program that trains several models names a `part` for each.
  stoker::TrainerOptions trainer_options(const std::string& part = {}) const;
  /// Trains for `length`, or for --steps.
  stoker::History fit(stoker::Trainer& trainer, const stoker::FitOptions& length) const;

  std::filesystem::path data;
  std::filesystem::path run_dir;
  bool quick = false;
  std::optional<std::int64_t> steps;
  std::uint64_t seed = 1;
  std::map<std::string, std::string> options;
};

/// Parses the command line, seeds LibTorch, calls `body`, and returns the exit status.
int run(int argument_count, char** words, const Program& program,
        const std::function<void(const Arguments&)>& body);

/// Prints a result as "name: value", on rank 0 alone.
void print(const std::string& name, double value);
/// The share of wrong answers, from metrics that hold an "accuracy".
void print_error(const std::string& name, const stoker::Metrics& metrics);

}  // namespace example
