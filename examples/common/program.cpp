#include "common/program.h"

#include <ATen/Context.h>

#include <CLI/CLI.hpp>

#include <exception>
#include <iostream>

namespace example {
namespace {

void add_flags(CLI::App& parser, const Program& program, Arguments& arguments) {
  parser.add_option("DATA", arguments.data, program.data)->required();
  parser.add_flag("--quick", arguments.quick, "Run a reduced recipe, which takes minutes");
  parser.add_option("--run-dir", arguments.run_dir, "By default a folder in ./runs");
  parser.add_option("--steps", arguments.steps, "Train for this many steps")
      ->check(CLI::PositiveNumber);
  parser.add_option("--seed", arguments.seed, "For the weights and the data")
      ->capture_default_str();
  for (const Option& option : program.options) {
    std::string& value = arguments.options[option.name];
    CLI::Option* flag = parser.add_option("--" + option.name, value, option.help);
    if (!option.choices.empty()) {
      value = option.choices.front();
      flag->check(CLI::IsMember(option.choices))->capture_default_str();
    }
  }
}

/// Each choice of model gets a folder of its own, so that one does not resume another.
std::filesystem::path default_run_dir(std::string name, const Program& program,
                                      const Arguments& arguments) {
  for (const Option& option : program.options) {
    name += option.choices.empty() ? "" : "-" + arguments[option.name];
  }
  return std::filesystem::path("runs") / (arguments.quick ? name + "-quick" : name);
}

}  // namespace

stoker::TrainerOptions Arguments::trainer_options(const std::string& part) const {
  return {.run_dir = part.empty() ? run_dir : run_dir / part, .handle_signals = true};
}

stoker::History Arguments::fit(stoker::Trainer& trainer, const stoker::FitOptions& length) const {
  return trainer.fit(steps ? stoker::FitOptions{.steps = steps} : length);
}

int run(int argument_count, char** words, const Program& program,
        const std::function<void(const Arguments&)>& body) {
  const std::string name = std::filesystem::path(words[0]).filename();
  CLI::App parser(program.summary, name);
  try {
    Arguments arguments;
    add_flags(parser, program, arguments);
    parser.parse(argument_count, words);
    if (arguments.run_dir.empty()) {
      arguments.run_dir = default_run_dir(name, program, arguments);
    }
    at::manual_seed(arguments.seed);
    body(arguments);
    return 0;
  } catch (const CLI::ParseError& error) {
    return parser.exit(error) == 0 ? 0 : 2;
  } catch (const stoker::Stopped& stopped) {
    return 128 + stopped.signal();  // As a shell reports it.
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}

void print(const std::string& name, double value) {
  if (stoker::world()->rank() == 0) {
    std::cout << name << ": " << value << "\n" << std::flush;
  }
}

void print_error(const std::string& name, const stoker::Metrics& metrics) {
  print(name + " (%)", 100 * (1 - metrics.at("accuracy")));
}

}  // namespace example
