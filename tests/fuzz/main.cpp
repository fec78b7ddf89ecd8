// Usage: fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's flags] [FOLDER... | FILE...]
// Without a target it lists them. libFuzzer passes over flags that start with two dashes.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <span>

#include "fuzz/target.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker::fuzz {
namespace {

Target chosen;
bool is_running_seeds = false;

std::string_view flag_value(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) {
      return argument.substr(prefix.size());
    }
  }
  return {};
}

Target choose_target(std::string_view name) {
  std::string names;
  for (const auto group : {array_targets, coefficient_targets, database_targets, image_targets,
                           layout_targets, pack_targets, run_targets, text_targets}) {
    for (const Target& target : group()) {
      if (target.name == name) {
        return target;
      }
      names += concat(target.name, "\n");
    }
  }
  if (name.empty()) {
    std::cout << names << std::flush;
  } else {
    std::cerr << "There is no target '" << name << "', only:\n" << names;
  }
  std::_Exit(name.empty() ? 0 : 2);
}

/// Seeds that a parser has come to refuse would leave most of it unreached, and nobody would know.
void check_seeds(const Seeds& seeds) {
  is_running_seeds = true;
  for (std::size_t number = 0; number < seeds.size(); ++number) {
    try {
      chosen.run(seeds[number]);
    } catch (const Error& error) {
      expect(false, concat("seed ", number, " is sound, but: ", error.what()));
    }
  }
  is_running_seeds = false;
}

void start(std::span<char*> arguments) {
  chosen = choose_target(flag_value(arguments, "--target="));
  set_warning_handler([](const std::string& /*message*/) {});
  const Seeds seeds = chosen.make_seeds();
  check_seeds(seeds);
  const fs::path folder = flag_value(arguments, "--seeds=");
  for (std::size_t number = 0; !folder.empty() && number < seeds.size(); ++number) {
    put(fs::absolute(folder) / concat("seed-", number), seeds[number]);
  }
}

struct Workspace {
  Workspace() {
    std::string name = fs::temp_directory_path() / "stoker-fuzz-XXXXXX";
    expect(mkdtemp(name.data()) != nullptr, "a temporary folder can be made");
    path = name;
  }
  ~Workspace() { remove_quietly(path); }

  fs::path path;
};

}  // namespace

void tolerate(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error&) {
    if (is_running_seeds) {
      throw;
    }
  }
}

void expect(bool holds, std::string_view what) {
  if (!holds) {
    std::cerr << "Expected that " << what << "\n";
    std::abort();
  }
}

const fs::path& workspace() {
  static const Workspace folder;
  return folder.path;
}

fs::path put(const fs::path& name, std::string_view contents) {
  fs::path path = workspace() / name;
  fs::create_directories(path.parent_path());
  fs::remove(path);  // Some file systems go to the disk when a file is written over.
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::vector<std::string> parts_of(std::string_view input, std::size_t least) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at <= input.size(); at += parts.back().size() + separator.size()) {
    parts.emplace_back(input.substr(at, input.find(separator, at) - at));
  }
  parts.resize(std::max(parts.size(), least));
  return parts;
}

}  // namespace stoker::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls these by name.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  stoker::fuzz::start({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(stoker::text_of({data, size}));
  stoker::fuzz::tolerate([&] { stoker::fuzz::chosen.run(input); });
  return 0;
}
// NOLINTEND(readability-identifier-naming)
