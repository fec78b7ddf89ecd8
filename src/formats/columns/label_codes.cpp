#include "formats/columns/label_codes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "base/lists.h"
#include "formats/tables/cell_values.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

using Names = std::vector<std::string>;

/// Unlike other cells, a label may be padded as in "007", and have either decimal mark.
std::optional<double> label_number(std::string_view text) {
  while (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') {
    text.remove_prefix(1);
  }
  const std::optional<CellNumber> number =
      number_in(text, text.find(',') == std::string_view::npos ? '.' : ',');
  return number && std::isfinite(number->value) ? std::optional(number->value) : std::nullopt;
}

/// That includes "1 200" and the several labels of "3 7", which must be refused and not be names.
bool is_meant_as_number(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '|' || letter == ';'; });
  return label_number(text).has_value();
}

/// Other tools write 3 as "3.0" or "3.0e+00". But "1.000" and "1,000" may be a thousand.
std::optional<std::int64_t> whole_label(const std::string& text) {
  const std::optional<double> number = label_number(text);
  if (!number || std::abs(*number) > 0x1p53 || *number != std::floor(*number) ||
      (*number != 0 && (text.ends_with(".000") || text.ends_with(",000")))) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(*number);
}

/// A label that only looks like another would become a class of its own.
std::string clean_label(std::string label) {
  constexpr std::string_view no_break_space = "\u00A0";
  for (std::size_t at = 0; (at = label.find(no_break_space, at)) != std::string::npos;) {
    label.replace(at, no_break_space.size(), " ");
  }
  if (printable(label) != label) {
    throw DataError("the label '", printable(label), "' holds control characters");
  }
  return to_nfc(trim(label));
}

/// What the spellings of one name have in common. "A" beside "a" is no slip, as in EMNIST.
std::string likeness_of(const std::string& name) {
  std::string folded = fold_spelling(name.substr(0, name.find_last_not_of('.') + 1));
  const auto letters =
      std::ranges::count_if(name, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
  folded.erase(std::unique(folded.begin(), folded.end(),
                           [](char one, char next) { return one == ' ' && next == ' '; }),
               folded.end());
  return letters > 1 && !folded.empty() ? folded : name;
}

Names split_labels(std::string_view text, std::string_view delimiter) {
  Names parts;
  for (bool is_last = false; !is_last;) {
    const std::size_t end = delimiter.empty() ? std::string_view::npos : text.find(delimiter);
    if (std::string part = clean_label(std::string(text.substr(0, end))); !part.empty()) {
      parts.push_back(std::move(part));
    }
    is_last = end == std::string_view::npos;
    text.remove_prefix(is_last ? 0 : end + delimiter.size());
  }
  return parts;
}

class LabelCoder {
 public:
  LabelCoder(const std::vector<LabelCell>& cells, const LabelRules& rules,
             const std::function<std::string(std::size_t)>& place)
      : rules_(rules), place_(place), parts_(cells.size()) {
    for_each_cell([&](std::size_t cell) {
      parts_[cell] = split_labels(cells[cell].text, rules.delimiter);
      for (const std::string& name : parts_[cell]) {
        counts_[name] += cells[cell].count;
      }
    });
    for (const std::string& name : rules.classes) {
      numbers_.emplace(to_nfc(name), std::ssize(numbers_));
      alike_.emplace(likeness_of(name), std::ssize(alike_));
    }
  }

  LabelCodes code() {
    LabelCodes codes{rules_.classes, {}, !rules_.delimiter.empty()};
    const bool are_numbers = are_meant_as_numbers();
    if (!are_numbers && codes.classes.empty()) {
      codes.classes = sort_names();
    }
    for_each_cell([&](std::size_t cell) {
      std::vector<std::int64_t>& labels = codes.labels.emplace_back();
      for (const std::string& name : parts_[cell]) {
        if (!are_numbers || !is_missing(name)) {
          labels.push_back(are_numbers ? as_number(name) : as_class(name));
        }
      }
    });
    if (are_numbers) {
      codes.classes = codes.is_multi_label ? classes_of_numbers(codes) : Names();
    }
    return codes;
  }

 private:
  template <typename Visit>
  void for_each_cell(const Visit& visit) const {
    for (std::size_t cell = 0; cell < parts_.size(); ++cell) {
      try {
        visit(cell);
      } catch (DataError& error) {
        error.add_place(place_(cell));
        throw;
      }
    }
  }

  /// A few names among many numbers are slips, and taking all for names would renumber the rest.
  bool are_meant_as_numbers() const {
    std::int64_t numbers = 0;
    std::int64_t all = 0;
    bool are_listed = !rules_.classes.empty();
    for (const auto& [name, count] : counts_) {
      numbers += is_meant_as_number(name) ? count : 0;
      all += is_missing(name) ? 0 : count;
      are_listed = are_listed && numbers_.contains(name);
    }
    return !are_listed && 4 * numbers >= 3 * all;
  }

  std::int64_t as_number(const std::string& name) const {
    constexpr std::int64_t max_classes = 1 << 20;
    const std::optional<std::int64_t> label = whole_label(name);
    const bool counts = !rules_.delimiter.empty();
    if (!label || (*label < 0 && (counts || !rules_.allows_negative))) {
      throw DataError("labels here are numbers, which must be whole",
                      rules_.allows_negative && !counts ? "" : " and not negative",
                      ", but this one is '", name, "'; for several labels in a cell pass ",
                      "label_delimiter, and for names list them all in the option 'classes'");
    }
    const std::int64_t limit = rules_.classes.empty() ? max_classes : std::ssize(rules_.classes);
    if (counts && *label >= limit) {
      throw DataError("label ", *label, " is out of range for ", limit, " classes");
    }
    return *label;
  }

  Names classes_of_numbers(const LabelCodes& codes) const {
    Names names = rules_.classes;
    for (const std::vector<std::int64_t>& labels : codes.labels) {
      for (const std::int64_t label : labels) {
        while (std::ssize(names) <= label) {
          names.push_back(std::to_string(names.size()));
        }
      }
    }
    return names;
  }

  std::int64_t as_class(const std::string& name) const {
    if (const auto found = numbers_.find(name); found != numbers_.end()) {
      return found->second;
    }
    if (const std::string likeness = likeness_of(name); alike_.count(likeness) == 1) {
      return alike_.find(likeness)->second;
    }
    throw DataError("the label '", name, "' is not among the classes ",
                    quoted_list(rules_.classes));
  }

  Names sort_names() {
    std::map<std::string, std::string> spellings;
    for_each_cell([&](std::size_t cell) {
      for (const std::string& name : parts_[cell]) {
        refuse_doubtful(name, spellings.emplace(likeness_of(name), name).first->second);
      }
    });
    for (const auto& entry : counts_) {
      numbers_.emplace(entry.first, std::ssize(numbers_));
    }
    return list_of(counts_, [](const auto& entry) { return entry.first; });
  }

  void refuse_doubtful(const std::string& name, const std::string& first_spelling) const {
    constexpr std::string_view by_classes = "list the classes in the option 'classes'";
    if (name != first_spelling) {
      throw DataError("'", name, "' and '", first_spelling, "' may be one class or two; ",
                      by_classes, ", with one of them or both");
    }
    if (contains(std::array{"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"}, name)) {
      throw DataError("'", name, "' may be a class or a missing label; remove such rows, or ",
                      by_classes);
    }
    for (const std::string_view delimiter : {"|", ";", ",", " "}) {
      if (rules_.delimiter.empty() && name.find(delimiter) != std::string::npos &&
          are_several_classes(split_labels(name, delimiter))) {
        throw DataError("'", name, "' may be one class or several; pass label_delimiter=\"",
                        delimiter, "\" for several labels in a cell, or ", by_classes);
      }
    }
  }

  bool are_several_classes(const Names& parts) const {
    return parts.size() > 1 &&
           std::ranges::all_of(parts, [&](const auto& part) { return counts_.contains(part); });
  }

  const LabelRules& rules_;
  const std::function<std::string(std::size_t)>& place_;
  std::vector<Names> parts_;
  std::map<std::string, std::int64_t> counts_;
  std::map<std::string, std::int64_t> numbers_;
  /// The rules' classes by their likeness.
  std::multimap<std::string, std::int64_t> alike_;
};

}  // namespace

Array LabelCodes::value_of(std::size_t cell) const {
  if (!is_multi_label) {
    if (labels[cell].empty()) {
      throw DataError("the label is missing");
    }
    return Array::scalar(labels[cell][0]);
  }
  std::vector<float> shares(classes.size());
  for (const std::int64_t label : labels[cell]) {
    shares[label] = 1;
  }
  return Array::of(shares);
}

void check_label_columns(const std::vector<std::pair<std::string, bool>>& columns,
                         const std::string& delimiter) {
  if (columns.size() > 1 && !delimiter.empty()) {
    throw UsageError("the option 'label_delimiter' does not apply to several columns of labels");
  }
  for (const auto& [name, has_numbers] : columns) {
    if (columns.size() > 1 && !has_numbers) {
      throw DataError("expected numbers or true and false in each of several columns of labels, ",
                      "but '", name, "' has something else");
    }
  }
}

LabelCodes code_labels(const std::vector<LabelCell>& cells, const LabelRules& rules,
                       const std::function<std::string(std::size_t cell)>& place) {
  if (std::set(rules.classes.begin(), rules.classes.end()).size() < rules.classes.size()) {
    throw UsageError("expected each class once, got ", quoted_list(rules.classes));
  }
  return LabelCoder(cells, rules, place).code();
}

}  // namespace stoker
