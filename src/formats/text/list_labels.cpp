#include "formats/text/list_labels.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

/// That includes "1 200" and the several labels of "3 7", which must be refused and not be names.
bool is_meant_as_number(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '|' || letter == ';'; });
  return as_number(text).has_value();
}

/// Other tools write 3 as "3.0" or "3.0e+00". But "1.000" and "1,000" may be a thousand.
std::optional<std::int64_t> whole_label(const std::string& text) {
  constexpr double largest_exact = 0x1p53;
  const double number = as_number(text).value_or(-1);
  if (number < 0 || number > largest_exact || number != std::floor(number) ||
      text.ends_with(".000") || text.ends_with(",000")) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(number);
}

/// "Cat" beside "cat" is probably a slip, but "A" beside "a" is not.
void warn_of_near_twins(const std::vector<std::string>& classes, const fs::path& list) {
  std::map<std::string, std::string> names;
  for (const std::string& name : classes) {
    const std::string key = lower_case(name.substr(0, name.find_last_not_of('.') + 1));
    const auto [twin, is_new] = names.emplace(key, name);
    if (!is_new && key.size() > 1) {
      warn(concat(list.string(), ": '", twin->second, "' and '", name,
                  "' are taken for two classes"));
      return;
    }
  }
}

}  // namespace

std::optional<double> as_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
  const bool is_number = result.ec == std::errc() && result.ptr == end && std::isfinite(value);
  return is_number ? std::optional(value) : std::nullopt;
}

std::string clean_label(std::string label) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (std::size_t at = 0; (at = label.find(no_break_space, at)) != std::string::npos;) {
    label.replace(at, no_break_space.size(), " ");
  }
  if (printable(label) != label) {
    throw DataError("the label '", printable(label), "' holds control characters");
  }
  return to_nfc(trim(label));
}

std::vector<std::string> number_labels(const std::vector<std::string>& labels, const fs::path& list,
                                       std::vector<ListedFile>& files) {
  // A few names among many numbers are slips, and taking all for names would renumber the rest.
  if (4 * std::ranges::count_if(labels, is_meant_as_number) >= 3 * std::ssize(labels)) {
    for (std::size_t index = 0; index < labels.size(); ++index) {
      const std::optional<std::int64_t> label = whole_label(labels[index]);
      if (!label) {
        throw DataError(list.string(), ", line ", files[index].line,
                        ": labels here are numbers, which must be whole and not negative, but ",
                        "this one is '", labels[index], "'");
      }
      files[index].label = *label;
    }
    return {};
  }
  std::vector<std::string> names;
  std::map<std::string_view, std::int64_t> classes;
  for (const std::string& name : labels) {
    classes.emplace(name, 0);
  }
  for (auto& [name, label] : classes) {
    label = std::ssize(names);
    names.emplace_back(name);
  }
  for (std::size_t index = 0; index < labels.size(); ++index) {
    files[index].label = classes[labels[index]];
  }
  warn_of_near_twins(names, list);
  for (const char* missing : {"NA", "N/A", "#N/A", "NaN", "nan", "NULL"}) {
    if (classes.contains(missing)) {
      warn(concat(list.string(), ": '", missing,
                  "' is taken for a class, and not for a missing label"));
    }
  }
  return names;
}

}  // namespace stoker
