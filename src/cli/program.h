#pragma once

#include <CLI/CLI.hpp>

#include <exception>
#include <iostream>

#include "base/encoding/text.h"
#include "io/volume.h"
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

/// In the order that CLI11 wants, and with the secrets taken off URIs, since messages quote them.
inline std::vector<std::string> plain_arguments(int count, const char* const* arguments) {
  std::vector<std::string> plain;
  for (int index = count - 1; index > 0; --index) {
    std::string argument = arguments[index];
    const std::size_t value = argument.starts_with("--") ? argument.find('=') + 1 : 0;
    if (argument.find("://") != std::string::npos) {
      argument = argument.substr(0, value) + plain_path(argument.substr(value)).string();
    }
    plain.push_back(std::move(argument));
  }
  return plain;
}

/// Parses the arguments, which runs the chosen subcommand, and returns the exit status.
inline int run_program(CLI::App& program, int argument_count, const char* const* arguments) {
  program.require_subcommand(0, 1);
  try {
    program.parse(plain_arguments(argument_count, arguments));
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
