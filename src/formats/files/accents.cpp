#include "formats/files/accents.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace stoker {
namespace {

struct Accent {
  std::string_view mark;
  std::string_view plain_letters;
  /// The same letters with the mark, two bytes each.
  std::string_view joined_letters;
};

constexpr std::array<Accent, 17> accents = {
    {{"\u0300", "AEIOUaeiouNn", "ÀÈÌÒÙàèìòùǸǹ"},
     {"\u0301", "AEIOUYaeiouyCcLlNnRrSsZzGg", "ÁÉÍÓÚÝáéíóúýĆćĹĺŃńŔŕŚśŹźǴǵ"},
     {"\u0302", "AEIOUaeiouCcGgHhJjSsWwYy", "ÂÊÎÔÛâêîôûĈĉĜĝĤĥĴĵŜŝŴŵŶŷ"},
     {"\u0303", "ANOanoIiUu", "ÃÑÕãñõĨĩŨũ"},
     {"\u0304", "AaEeIiOoUu", "ĀāĒēĪīŌōŪū"},
     {"\u0306", "AaEeGgIiOoUu", "ĂăĔĕĞğĬĭŎŏŬŭ"},
     {"\u0307", "CcEeGgIZz", "ĊċĖėĠġİŻż"},
     {"\u0308", "AEIOUaeiouyY", "ÄËÏÖÜäëïöüÿŸ"},
     {"\u030A", "AaUu", "ÅåŮů"},
     {"\u030B", "OoUu", "ŐőŰű"},
     {"\u030C", "CcDdEeLlNnRrSsTtZzAaIiOoUuGgKkjHh", "ČčĎďĚěĽľŇňŘřŠšŤťŽžǍǎǏǐǑǒǓǔǦǧǨǩǰȞȟ"},
     {"\u030F", "AaEeIiOoRrUu", "ȀȁȄȅȈȉȌȍȐȑȔȕ"},
     {"\u0311", "AaEeIiOoRrUu", "ȂȃȆȇȊȋȎȏȒȓȖȗ"},
     {"\u031B", "OoUu", "ƠơƯư"},
     {"\u0326", "SsTt", "ȘșȚț"},
     {"\u0327", "CcGgKkLlNnRrSsTt", "ÇçĢģĶķĻļŅņŖŗŞşŢţ"},
     {"\u0328", "AaEeIiUuOo", "ĄąĘęĮįŲųǪǫ"}}};

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::string respelled(std::string text, bool joins) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) {
    return text;
  }
  for (const auto& [mark, plain_letters, joined_letters] : accents) {
    for (std::size_t index = 0; index < plain_letters.size(); ++index) {
      const std::string separate = plain_letters[index] + std::string(mark);
      const std::string_view joined = joined_letters.substr(2 * index, 2);
      replace_all(text, joins ? separate : joined, joins ? joined : separate);
    }
  }
  return text;
}

}  // namespace

std::string with_joined_accents(std::string text) { return respelled(std::move(text), true); }

std::string with_separate_accents(std::string text) { return respelled(std::move(text), false); }

}  // namespace stoker
