#include "core/base/messages.h"

#include <cstdio>

#include "core/base/text.h"

namespace graphstep {

void print_message(std::string_view bytes) {
    // A message may quote a damaged file.
    std::fprintf(stderr, "graphstep: %s\n", printable(valid_utf8(bytes)).c_str());
}

void print_warnings(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
        print_message("warning: " + warning);
    }
}

}  // namespace graphstep
