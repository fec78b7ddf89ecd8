#include "formats/registry.h"

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/threads/fork.h"

namespace stoker {
namespace {

struct Registry {
  ForkSafeMutex mutex;
  std::vector<FormatReader> formats = built_in_formats();
};

Registry& registry() {
  static auto* const all = new Registry;  // Never destroyed, since it may hold Python's objects.
  return *all;
}

/// A copy, so that a format's functions run without the lock.
std::vector<FormatReader> registered_formats() {
  const std::lock_guard lock(registry().mutex);
  return registry().formats;
}

/// Each option's name, and whether it is set.
std::map<std::string, bool> options_in(const OpenOptions& options) {
  return {{"fields", !options.fields.empty()},
          {"split", !options.split.empty()},
          {"root", !options.root.empty()},
          {"masks", !options.masks.empty()},
          {"encoding", !options.encoding.empty()}};
}

bool takes(const FormatReader& format, const Candidate& candidate) {
  return format.takes != (candidate.is_folder ? FormatReader::files : FormatReader::folders);
}

FormatReader find_format(const Candidate& candidate) {
  const std::string& name = candidate.options.format.name;
  for (FormatReader& format : registered_formats()) {
    if (name == format.name && !takes(format, candidate)) {
      throw UsageError(candidate.path.string(), ": the format '", name, "' expects a ",
                       candidate.is_folder ? "file, got a folder" : "folder, got a file");
    }
    if (name == Format::detect ? takes(format, candidate) && format.fits(candidate)
                               : name == format.name) {
      return std::move(format);
    }
  }
  if (name != Format::detect) {
    throw UsageError("format must be 'detect' or one of ", join(format_names(), ", "), ", not '",
                     name, "'");
  }
  throw_unknown_content(candidate);
}

}  // namespace

Candidate::Candidate(fs::path given_path, OpenOptions given_options)
    : path(std::move(given_path)), options(std::move(given_options)) {
  check_present(path);
  const fs::file_type type = type_of(path);
  is_folder = type == fs::file_type::directory;
  if (!is_folder && type != fs::file_type::regular) {
    throw UsageError(path.string(), ": this is neither a folder nor an ordinary file");
  }
}

std::string Candidate::start(std::size_t count) const { return read_start(path, count); }

void register_format(FormatReader format) {
  if (format.name.empty() || format.name == Format::detect || !format.fits || !format.read) {
    throw UsageError("register_format: expected a name other than 'detect', and both functions");
  }
  for (const std::string& option : format.options) {
    if (!options_in({}).contains(option)) {
      throw UsageError("register_format: expected options among ", quoted_keys(options_in({})),
                       ", got '", option, "'");
    }
  }
  // The format that is replaced is dropped after the lock, since that may run a user's code.
  const std::vector<FormatReader> before = registered_formats();
  const std::lock_guard lock(registry().mutex);
  std::vector<FormatReader>& formats = registry().formats;
  std::erase_if(formats, [&](const FormatReader& other) { return other.name == format.name; });
  formats.insert(formats.begin(), std::move(format));
}

std::vector<std::string> format_names() {
  return list_of(registered_formats(), &FormatReader::name);
}

FormatReader choose_format(const Candidate& candidate) {
  FormatReader format = find_format(candidate);
  refuse_other_options(candidate.options, format.options,
                       concat(candidate.path.string(), ", whose format '", format.name, "' takes ",
                              format.options.empty() ? "none" : quoted_list(format.options)));
  return format;
}

void refuse_other_options(const OpenOptions& options, const std::vector<std::string>& used,
                          std::string_view source) {
  for (const auto& [name, is_set] : options_in(options)) {
    refuse_option(name, is_set && !contains(used, name), source);
  }
}

void throw_unknown_content(const Candidate& candidate) {
  const std::string path = candidate.path;
  if (candidate.start(1).empty()) {
    throw DataError(path, ": the file is empty");
  }
  if (const std::optional<Medium> medium = medium_by_content(path)) {
    throw DataError(path, ": this is one sample; open a folder or a list of ", plural_of(*medium));
  }
  throw DataError(path, ": this is no kind of data set that can be opened; unpack an archive ",
                  "first, save a spreadsheet as CSV, and open UTF-16 text that has no byte order ",
                  "mark with encoding=\"utf-16-le\" or --encoding utf-16-le");
}

void refuse_option(std::string_view name, bool is_set, std::string_view source) {
  if (is_set) {
    throw UsageError("the option '", name, "' does not apply to ", source);
  }
}

std::string only_field_name(const OpenOptions& options, std::string_view usual) {
  if (options.fields.size() > 1) {
    throw UsageError("there is one value to name, but fields has ", quoted_list(options.fields));
  }
  return options.fields.empty() ? std::string(usual) : options.fields[0];
}

}  // namespace stoker
