#pragma once

#include <CLI/CLI.hpp>

#include <exception>
#include <iostream>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker::cli {

/// Checks a number, with a message that is easier to read than CLI11's own.
inline CLI::Validator at_least(double least) {
  return {[least](const std::string& text) {
            double value = 0;
            const bool is_valid = CLI::detail::lexical_cast(text, value) && value >= least;
            return is_valid ? "" : concat("expected a number of at least ", least, ", not ", text);
          },
          ""};
}

/// Parses the arguments, which runs the chosen subcommand, and returns the exit status.
inline int run_program(CLI::App& program, int argument_count, const char* const* arguments) {
  program.require_subcommand(0, 1);
  try {
    program.parse(argument_count, arguments);
    if (program.get_subcommands().empty()) {
      std::cerr << program.help();
      return 2;
    }
    if (!std::cout.flush()) {
      throw IoError("cannot write to standard output");
    }
    return 0;
  } catch (const CLI::RuntimeError& outcome) {
    return outcome.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "error: " << printable(error.what()) << "\n";
    return 1;
  }
}

}  // namespace stoker::cli
