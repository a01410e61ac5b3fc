#include "core/trace/symbols.h"

#include <algorithm>
#include <filesystem>

namespace graphstep {

std::string Operator::full_name() const {
    return overload.empty() ? name : name + "." + overload;
}

std::string_view Operator::short_name() const {
    const std::string_view prefix = kernel ? kernel_namespace : "aten::";
    return std::string_view(name).substr(name.starts_with(prefix) ? prefix.size() : 0);
}

int Operator::parameter(std::string_view parameter_name) const {
    const auto found = std::ranges::find(parameters, parameter_name);
    return found == parameters.end() ? no_id : static_cast<int>(found - parameters.begin());
}

std::string Frame::short_location() const {
    return file.substr(file.find_last_of('/') + 1) + ":" + std::to_string(line);
}

bool Symbols::has_kernels() const {
    return std::ranges::any_of(operators, [](const Operator& called) { return called.kernel.has_value(); });
}

std::vector<Frame> Symbols::frames_of(StackId stack) const {
    std::vector<Frame> result;
    for (; stack != no_id; stack = stacks[stack].parent) {
        result.push_back(frames[stacks[stack].frame]);
    }
    std::ranges::reverse(result);
    return result;
}

std::string package_of(const Frame& frame) {
    for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
        if (const std::size_t at = frame.file.rfind(folder); at != std::string::npos) {
            const std::string inside = frame.file.substr(at + folder.size());
            return inside.substr(0, inside.find_first_of("/."));
        }
    }
    return {};
}

bool is_installed(const Frame& frame) {
    return frame.library || !package_of(frame).empty();
}

bool is_own_code(const Frame& frame) {
    const bool is_launcher = frame.function == "<module>" &&
                             std::filesystem::path(frame.file).parent_path().filename() == "bin" &&
                             !frame.file.ends_with(".py");
    return !is_installed(frame) && !is_launcher &&
           !(frame.file.starts_with('<') && frame.function.starts_with("__"));
}

const Frame* user_frame(const std::vector<Frame>& stack) {
    const auto found =
        std::find_if(stack.rbegin(), stack.rend(), [](const Frame& frame) { return !frame.library; });
    if (found != stack.rend()) {
        return &*found;
    }
    return stack.empty() ? nullptr : &stack.back();
}

const Frame* user_frame(const Symbols& symbols, StackId stack) {
    for (StackId node = stack; node != no_id; node = symbols.stacks[node].parent) {
        if (const Frame& frame = symbols.frames[symbols.stacks[node].frame]; !frame.library) {
            return &frame;
        }
    }
    return stack == no_id ? nullptr : &symbols.frames[symbols.stacks[stack].frame];
}

}  // namespace graphstep
