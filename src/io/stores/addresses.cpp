#include "io/stores/addresses.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <sstream>
#include <vector>

#include "base/encoding/checksum.h"
#include "base/environment.h"
#include "base/threads/fork.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t alias_mark_size = 17;  // A tilde and a hash.
constexpr std::size_t nowhere = std::string::npos;

struct TakenOff {
  std::string login;
  std::string query;
};

struct Aliases {
  ForkSafeMutex mutex;
  std::map<std::string, TakenOff> by_mark;
};

Aliases& aliases() {
  static auto* const all = new Aliases;  // Never destroyed, since threads may read during the exit.
  return *all;
}

/// As it is written, with any login still in the host. A path library may have taken a slash.
Address split_uri(const std::string& uri) {
  const std::size_t colon = uri.find(':');
  Address address{.scheme = uri.substr(0, colon)};
  const std::size_t slashes = uri.compare(colon, 3, "://") == 0 ? 2 : 1;
  std::string rest = uri.substr(std::min(uri.size(), colon + 1 + slashes));
  if (const std::size_t mark = rest.find('?'); mark != nowhere && is_web_scheme(address.scheme)) {
    address.query = rest.substr(mark);
    rest.resize(mark);
  }
  const std::size_t slash = rest.find('/');
  address.host = rest.substr(0, slash);
  address.path = slash == nowhere ? "" : rest.substr(slash + 1);
  return address;
}

bool is_alias(const std::string& host) {
  return host.size() > alias_mark_size && host[host.size() - alias_mark_size] == '~' &&
         host.find_first_not_of("0123456789abcdef", host.size() - alias_mark_size + 1) == nowhere;
}

void resolve_alias(Address& address, const std::string& uri) {
  if (!is_alias(address.host)) {
    return;
  }
  const std::size_t mark = address.host.size() - alias_mark_size;
  const std::lock_guard lock(aliases().mutex);
  const auto found = aliases().by_mark.find(address.host.substr(mark));
  if (found == aliases().by_mark.end()) {
    throw UsageError(uri.substr(0, uri.find('?')), ": this stands for an address with a query or ",
                     "a password, which another process was given; pass the whole address");
  }
  address.host.resize(mark);
  address.login = found->second.login;
  address.query = address.query.empty() ? found->second.query : address.query;
}

/// Also a login whose slash has ended the host early, as in "key:se/cret@bucket".
void refuse_misplaced_login(const Address& address) {
  const bool has_colon = address.host.find(':') != nowhere;
  if (has_colon && (address.scheme.starts_with("s3") || address.scheme == "gs")) {
    throw UsageError(address.scheme, "://...: expected a bucket's name after the scheme; keys and ",
                     "endpoints belong in the environment, as AWS_ACCESS_KEY_ID, ",
                     "AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL");
  }
  const std::string port = address.host.substr(address.host.rfind(':') + 1);
  if (has_colon && !is_alias(address.host) && address.host.find_first_of("@[") == nowhere &&
      port.find_first_not_of("0123456789") != nowhere &&
      (address.path + address.query).find('@') != nowhere) {
    throw UsageError(address.scheme, "://...: expected a host or a port, got part of a password; ",
                     "write its '/' as %2F and its '?' as %3F");
  }
}

std::optional<char> escape_at(std::string_view text, std::size_t at) {
  if (text[at] != '%' || at + 3 > text.size()) {
    return std::nullopt;
  }
  std::uint8_t byte = 0;
  const char* const end = text.data() + at + 3;
  const bool is_escape = std::from_chars(end - 2, end, byte, 16).ptr == end;
  return is_escape ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

void blank_out(std::string& text, const std::string& secret) {
  for (std::size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != nowhere; at += 3) {
    text.replace(at, secret.size(), "***");
  }
}

/// Blanks what lies between each `start` and the next of `ends`.
void blank_after(std::string& text, std::string_view start, std::string_view ends) {
  for (std::size_t at = 0; (at = text.find(start, at)) != nowhere;) {
    at += start.size();
    if (const std::size_t end = std::min(text.find_first_of(ends, at), text.size()); end > at) {
      text.replace(at, end - at, "***");
    }
  }
}

}  // namespace

std::string hide_secrets(const std::string& uri) {
  Address address = split_uri(uri);
  refuse_misplaced_login(address);
  const std::size_t at = address.host.rfind('@');
  // Azure's "container@account" is no login.
  const bool has_login =
      at != nowhere && (is_web_scheme(address.scheme) || address.host.find(':') < at);
  if (!has_login && address.query.empty()) {
    return uri;
  }
  resolve_alias(address, uri);
  if (has_login) {
    address.login = address.host.substr(0, at);
    address.host.erase(0, at + 1);
  }
  // A weak password could be guessed from its hash, so the path tells such logins apart.
  const std::size_t colon = address.login.find(':');
  Hasher hasher;
  hasher.add(address.host);
  hasher.add(address.query);
  hasher.add(address.login.substr(0, colon));
  hasher.add(colon == nowhere ? "" : address.path);
  const std::string mark = "~" + hasher.hex();
  const std::lock_guard lock(aliases().mutex);
  aliases().by_mark[mark] = {address.login, address.query};
  return concat(address.scheme, "://", address.host, mark, "/", address.path);
}

Address address_of(const std::string& uri) {
  Address address = split_uri(uri);
  resolve_alias(address, uri);
  return address;
}

std::string without_secrets(std::string text, const std::string& uri) {
  const Address address = address_of(uri);
  blank_out(text, address.login);
  std::vector<std::string> secrets = {address.login.substr(address.login.find(':') + 1)};
  std::istringstream query(address.query);
  for (std::string pair; std::getline(query, pair, '&');) {
    secrets.push_back(pair.substr(pair.find('=') + 1));
  }
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                           "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_CLIENT_SECRET", "HF_TOKEN"}) {
    secrets.push_back(variable_or_empty(name));
  }
  for (const std::string& secret : secrets) {
    blank_out(text, secret.size() < 6 ? "" : secret);  // A shorter one would match other words.
  }
  // A library may quote an address that we never saw, such as the signed one of a redirect.
  blank_after(text, "?", " \n\"'<>)");
  for (std::size_t start = 0; (start = text.find("://", start)) != nowhere;) {
    start += 3;
    const std::size_t at = text.find_first_of("@/ \n", start);
    if (at != nowhere && text[at] == '@' && text.find(':', start) < at) {
      text.replace(start, at - start, "***");
    }
  }
  return text;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  constexpr std::string_view unreserved =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<std::uint8_t>(letter);
    if (unreserved.find(letter) != nowhere || kept.find(letter) != nowhere) {
      encoded += letter;
    } else {
      encoded += {'%', digits[byte / 16], digits[byte % 16]};
    }
  }
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::optional<char> letter = escape_at(text, at);
    decoded += letter.value_or(text[at]);
    at += letter ? 2 : 0;
  }
  return decoded;
}

std::string web_url(const Address& address) {
  std::string url = concat(address.scheme, "://", address.host, "/");
  const std::string_view path = address.path;
  for (std::size_t at = 0; at < path.size(); ++at) {
    url += percent_encoded(path.substr(at, 1), escape_at(path, at) ? "%" : "/:@!$&'()*+,;=");
  }
  return url + address.query;
}

std::string whole_url(const Address& address) {
  std::string url = is_web_scheme(address.scheme)
                        ? web_url(address)
                        : concat(address.scheme, "://", address.host, "/", address.path);
  return url.insert(address.scheme.size() + 3, address.login.empty() ? "" : address.login + "@");
}

}  // namespace stoker
