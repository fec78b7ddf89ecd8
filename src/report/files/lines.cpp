#include "report/files/lines.h"

#include <algorithm>

#include "base/threads/host.h"

namespace stoker::reporting {
namespace {

constexpr std::uint64_t piece_size = 1 << 20;
/// What is nested far deeper than Stoker writes is damage.
constexpr int most_depth = 16;

}  // namespace

LinesRead read_json_lines(const fs::path& path, std::uint64_t limit,
                          const std::function<bool(Json)>& take) {
  const File file(path);
  limit = std::min(limit, file.size());
  LinesRead read;
  std::string text;
  while (read.size + text.size() < limit) {
    check_interrupt();
    const std::size_t held = text.size();
    text.resize(held + std::min(piece_size, limit - read.size - held));
    file.read_at(read.size + held, memory_of(text.data() + held, text.size() - held));
    std::size_t start = 0;
    for (auto end = text.find('\n', held); end != std::string::npos; end = text.find('\n', start)) {
      try {
        if (!take(parse_json(std::string_view(text).substr(start, end - start), most_depth))) {
          return read;
        }
      } catch (const Json::exception&) {
        ++read.damaged;
      } catch (const DataError&) {
        ++read.damaged;
      }
      read.size += end + 1 - start;
      start = end + 1;
    }
    text.erase(0, start);
  }
  return read;
}

}  // namespace stoker::reporting
