#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace stoker {

/// Joins anything printable into one string. Messages are built with it.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

/// The base of all of Stoker's errors. A message reads "place: cause".
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(std::string_view first, const Parts&... rest)
      : std::runtime_error(concat(first, rest...)) {}

  /// Puts `place` in front of the message, unless it is there already. A caller that knows the
  /// file or record adds it and rethrows, which keeps the error's type.
  void add_place(std::string_view place);
};

/// The contents of a file, record or field are damaged or are not what they should be.
class DataError : public Error {
 public:
  using Error::Error;
};

/// A call or an option is wrong, whatever the data.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The operating system refused: a missing file, no permission, a full disk.
class IoError : public Error {
 public:
  using Error::Error;
  /// Adds the system's own words for `code` to the message.
  template <typename... Parts>
  explicit IoError(std::error_code code, const Parts&... parts)
      : Error(concat(parts..., ": ", code.message())), code_(code) {}

  /// The value of errno, if there is one.
  std::error_code code() const { return code_; }

 private:
  std::error_code code_;
};

/// A user's function threw something that is not an Error. The original is nested in this one;
/// `std::rethrow_if_nested` gives it back.
class FunctionError : public Error {
 public:
  using Error::Error;
};

/// Training cannot go on, for example because the loss is no longer finite.
class TrainingError : public Error {
 public:
  using Error::Error;
};

/// Another rank has died, or has not answered in time. The group is of no more use.
class GroupError : public Error {
 public:
  using Error::Error;
};

/// A signal has stopped `fit`, which has saved the run if it could. It is not an Error, so that
/// code which deals with a failed run lets it pass. The program should end.
class Stopped : public std::runtime_error {
 public:
  Stopped(int signal, const std::string& message) : std::runtime_error(message), signal_(signal) {}

  /// SIGINT or SIGTERM.
  int signal() const { return signal_; }

 private:
  int signal_;
};

/// Runs `action`, and names `place` in any Error that it throws.
template <typename Action>
auto with_place(std::string_view place, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    error.add_place(place);
    throw;
  }
}

}  // namespace stoker
