#include "app/command/window_program.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/base/error.h"
#include "core/base/installation.h"

namespace graphstep {

bool has_display() {
    return std::ranges::any_of(std::array{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"},
                               [](const char* variable) {
                                   const char* value = std::getenv(variable);
                                   return value != nullptr && *value != '\0';
                               });
}

void become_window(std::vector<std::string> arguments, std::string_view purpose) {
    std::string program = window_program();
    if (!std::filesystem::exists(program)) {
        throw InputError(
            "{} needs the window's program, and this graphstep was built without it ({} is missing)", purpose,
            program);
    }
    std::vector<char*> words{program.data()};
    for (std::string& argument : arguments) {
        words.push_back(argument.data());
    }
    words.push_back(nullptr);
    ::execv(program.c_str(), words.data());
    throw InputError("cannot start {}: {}", program, std::strerror(errno));
}

}  // namespace graphstep
