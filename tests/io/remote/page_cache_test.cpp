#include "io/remote/page_cache.h"

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "support/support.h"

namespace stoker {
namespace {

constexpr std::int64_t small_limit = 3 << 20;

class PageCaching : public FolderTest {
 protected:
  std::shared_ptr<PageCache> open_cache(std::int64_t limit = small_limit) const {
    return PageCache::in_folder({folder, limit});
  }

  static std::string page_text(const PageId& page, std::size_t size = PageCache::page_size) {
    const Array bytes = noise(1, static_cast<int>(size), 0, page.object * 1000 + page.number);
    return std::string(text_of(bytes.bytes()));
  }

  static std::optional<std::string> read_page(const PageCache& cache, const PageId& page,
                                              std::size_t size = PageCache::page_size) {
    std::string text(size, '\0');
    return cache.read(page, size, 0, memory_of(text.data(), size)) ? std::optional(text)
                                                                   : std::nullopt;
  }

  std::int64_t bytes_in_folder() const {
    std::int64_t bytes = 0;
    for (const std::string& name : names_in(folder)) {
      bytes += static_cast<std::int64_t>(fs::file_size(folder / name));
    }
    return bytes;
  }
};

TEST_F(PageCaching, GivesAnyPartOfAPageOfAnySize) {
  const auto cache = open_cache();
  std::uint64_t number = 0;
  check_property([&] {
    const PageId page{1, ++number};
    const int size = pick(0, 1) == 0 ? pick(1, 9000) : pick(1, PageCache::page_size);
    const std::string text = page_text(page, size);
    cache->write(page, bytes_of(text));
    const int offset = pick(0, size - 1);
    std::string part(pick(1, size - offset), '\0');
    EXPECT_TRUE(cache->read(page, size, offset, memory_of(part.data(), part.size())));
    EXPECT_EQ(part, text.substr(offset, part.size()));
  });
}

TEST_F(PageCaching, KeepsTheNewestPagesWithinItsLimit) {
  const auto cache = open_cache();
  const std::uint64_t room = cache->capacity() / (128 << 10);
  ASSERT_GE(room, 22);
  for (std::uint64_t number = 0; number < 3 * room + 5; ++number) {
    cache->write({1, number}, bytes_of(page_text({1, number})));
    ASSERT_LE(bytes_in_folder(), small_limit);
  }
  for (std::uint64_t number = 0; number < 3 * room + 5; ++number) {
    const bool is_kept = number >= 2 * room + 5;
    EXPECT_EQ(cache->holds({1, number}, UINT64_MAX), is_kept) << number;
    EXPECT_EQ(cache->holds({1, number}, 256 << 10), number >= 3 * room + 3) << number;
    EXPECT_TRUE(read_page(*cache, {1, number}) ==
                (is_kept ? std::optional(page_text({1, number})) : std::nullopt));
  }
}

TEST_F(PageCaching, ANewLimitKeepsWhatFitsAndHoldsForAllUsers) {
  const auto first = open_cache(2 * small_limit);
  for (std::uint64_t number = 0; number < 40; ++number) {
    first->write({1, number}, bytes_of(page_text({1, number})));
  }
  EXPECT_TRUE(read_page(*open_cache(3 * small_limit), {1, 39}) == page_text({1, 39}));
  const auto second = open_cache();
  EXPECT_LE(bytes_in_folder(), small_limit);
  EXPECT_TRUE(read_page(*second, {1, 3}) == page_text({1, 3}));
  EXPECT_FALSE(read_page(*second, {1, 39}));
  for (std::uint64_t number = 0; number < 40; ++number) {
    first->write({2, number}, bytes_of(page_text({2, number})));
    ASSERT_LE(bytes_in_folder(), small_limit);
  }
}

TEST_F(PageCaching, DamageToEitherFileCostsPagesAndNeverGivesWrongBytes) {
  const std::vector<std::string> texts = {page_text({1, 0}, 9000), page_text({1, 1}, 9000)};
  check_property([&] {
    const auto fill = [&] {
      const auto cache = open_cache();
      cache->write({1, 0}, bytes_of(texts[0]));
      cache->write({1, 1}, bytes_of(texts[1]));
    };
    fs::remove_all(folder);
    fill();
    const fs::path file = folder / names_in(folder).at(pick(0, 1));
    // The table's header, or the bucket of these pages.
    const int place =
        file.extension() == ".pages" ? pick(0, 18000) : pick(0, 31) + pick(0, 1) * (4096 + 256);
    pick(0, 3) == 0 ? fs::resize_file(file, place) : flip_byte(file, place);
    for (const bool is_refilled : {false, true}) {
      for (const std::uint64_t number : {0, 1}) {
        const auto found = read_page(*open_cache(), {1, number}, 9000);
        EXPECT_TRUE(found ? *found == texts[number] : !is_refilled);
      }
      fill();
    }
    EXPECT_LE(bytes_in_folder(), small_limit);
  });
}

TEST_F(PageCaching, ReadersBesideWritersThatLapThemSeeRightBytesOrNone) {
  std::vector<std::string> texts;
  for (std::uint64_t number = 0; number < 64; ++number) {
    texts.push_back(page_text({1, number}));
  }
  std::atomic<int> hits = 0;
  const auto use = [&](std::uint64_t stride) {
    const auto cache = open_cache();
    for (std::uint64_t turn = 0; turn < 200; ++turn) {
      const std::uint64_t number = turn * stride % texts.size();
      cache->write({1, number}, bytes_of(texts[number]));
      if (const auto found = read_page(*cache, {1, turn % 64})) {
        EXPECT_TRUE(*found == texts[turn % 64]);
        ++hits;
      }
    }
  };
  {
    const std::array threads = {std::jthread(use, 1), std::jthread(use, 5), std::jthread(use, 27)};
  }
  EXPECT_GT(hits, 100);
}

TEST_F(PageCaching, ADiskThatIsFullMakesItSmaller) {
  const auto cache = open_cache(4 * small_limit);
  const std::string text = page_text({});
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{small_limit, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  for (std::uint64_t number = 0; number < 60; ++number) {
    cache->write({1, number}, bytes_of(text));
  }
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);  // NOLINT(cert-err33-c)
  EXPECT_EQ(cache->capacity(), small_limit);
  EXPECT_TRUE(read_page(*cache, {1, 59}) == text);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the cache stays at 3.1 MB")));
}

TEST_F(PageCaching, IsPrivateAndRefusesBadSettings) {
  open_cache();
  for (const std::string& name : names_in(folder)) {
    EXPECT_EQ(fs::status(folder / name).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
  EXPECT_THAT(error_of<UsageError>([&] { open_cache(100); }), HasSubstr("max_bytes must be at"));
  EXPECT_THAT(error_of<UsageError>([&] { PageCache::in_folder({write("file", "") / "below"}); }),
              AllOf(HasSubstr("file"), HasSubstr("STOKER_CACHE_DIR")));
  EXPECT_THAT(error_of<UsageError>([&] { PageCache::in_folder({"memory://a"}); }),
              HasSubstr("on the local disk"));
}

}  // namespace
}  // namespace stoker
