#include "formats/options.h"

#include <algorithm>
#include <array>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {

const std::map<std::string, Format>& formats_by_name() {
  static const std::map<std::string, Format> formats = {{"detect", Format::detect},
                                                        {"classes", Format::classes},
                                                        {"unlabelled", Format::unlabelled},
                                                        {"list", Format::list},
                                                        {"text", Format::text}};
  return formats;
}

void refuse_other_options(const OpenOptions& options, std::string_view source,
                          std::initializer_list<std::string_view> used) {
  const std::array<std::pair<std::string_view, bool>, 6> given = {
      {{"fields", !options.fields.empty()},
       {"format", options.format != Format::detect},
       {"split", !options.split.empty()},
       {"root", !options.root.empty()},
       {"masks", !options.masks.empty()},
       {"encoding", !options.encoding.empty()}}};
  for (const auto& [name, is_set] : given) {
    if (is_set && std::ranges::count(used, name) == 0) {
      throw UsageError("the option '", name, "' does not apply to ", source);
    }
  }
}

std::string only_field_name(const OpenOptions& options, std::string_view usual) {
  if (options.fields.size() > 1) {
    throw UsageError("there is one value to name, but fields has ", quoted_list(options.fields));
  }
  return options.fields.empty() ? std::string(usual) : options.fields[0];
}

}  // namespace stoker
