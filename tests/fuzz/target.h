#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace stoker::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  /// Sound inputs, which `run` must take without any error. It is called once, before `run`, and
  /// also writes the files that inputs refer to.
  Seeds (*make_seeds)();
  /// Whatever the input, this returns or throws a stoker::Error.
  void (*run)(const std::string& input);
};

std::vector<Target> array_targets();
std::vector<Target> coefficient_targets();
std::vector<Target> database_targets();
std::vector<Target> image_targets();
std::vector<Target> layout_targets();
std::vector<Target> pack_targets();
std::vector<Target> run_targets();
std::vector<Target> text_targets();

/// Runs `action`, and goes on after a stoker::Error, unless a seed has caused it.
void tolerate(const std::function<void()>& action);

/// Ends the program with a finding unless `holds`.
void expect(bool holds, std::string_view what);

/// A folder that lasts as long as the program.
const fs::path& workspace();
/// Writes a file below it, with any missing parents, and returns its path.
fs::path put(const fs::path& name, std::string_view contents);

/// One input can stand for several files or records, with this between them.
inline constexpr std::string_view separator = "\n--\n";
/// These parts of an input, filled up with empty ones to `least`.
std::vector<std::string> parts_of(std::string_view input, std::size_t least);

}  // namespace stoker::fuzz
