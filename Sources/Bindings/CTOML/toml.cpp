#include "pinion_toml.h"

#include <sstream>
#include <stdexcept>

// Some malformed documents fail the parser's assertions, which would end the process. So it is
// compiled in, with assertions that throw. Code that never runs also takes no resident memory,
// as a shared library would.
#undef NDEBUG
#define TOML_ASSERT(holds) ((holds) ? void() : throw std::runtime_error("unexpected character"))
#include <toml++/toml.h>

void pinion_toml_to_json(const unsigned char *text, size_t length, void *context,
                         void (*receive)(void *, const char *, size_t)) {
  try {
    auto document = toml::parse(std::string_view(reinterpret_cast<const char *>(text), length));
    auto flags = toml::format_flags::quote_dates_and_times |
                 toml::format_flags::quote_infinities_and_nans |
                 toml::format_flags::allow_unicode_strings;
    std::ostringstream json;
    json << toml::json_formatter(document, flags);
    receive(context, json.str().c_str(), 0);
  } catch (const toml::parse_error &error) {
    receive(context, error.what(), error.source().begin.line ? error.source().begin.line : 1);
  } catch (const std::exception &error) {
    receive(context, error.what(), 1);
  }
}
