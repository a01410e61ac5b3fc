#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/trace/ids.h"

namespace graphstep {

struct Operator {
    std::string name;      ///< "aten::add"
    std::string overload;  ///< "Tensor", or empty
    std::vector<std::string> parameters;

    /// "aten::add.Tensor"
    std::string full_name() const;
    /// "add" for ATen's operators; others keep their namespace.
    std::string_view short_name() const;
    /// The position of a parameter, or `no_id`.
    int parameter(std::string_view parameter_name) const;
    bool operator==(const Operator&) const = default;
};

struct Frame {
    std::string file;
    int line = 0;
    std::string function;
    /// Inside PyTorch or torchvision.ops, where the user is not expected to make changes.
    bool library = false;

    /// "model.py:88"
    std::string short_location() const;
    auto operator<=>(const Frame&) const = default;
};

/// Stacks share their outer frames, so they are stored as a tree. A parent precedes its children.
struct StackNode {
    StackId parent = no_id;
    FrameId frame = no_id;
    bool operator==(const StackNode&) const = default;
};

struct Module {
    std::string path;  ///< "layer1.0.conv1"; empty for the model itself
    std::string type;  ///< "Conv2d"
    bool operator==(const Module&) const = default;
};

/// The names that the runs of one capture share. Equal ids mean the same thing in every run.
struct Symbols {
    std::vector<Operator> operators;
    std::vector<Frame> frames;
    std::vector<StackNode> stacks;
    std::vector<Module> modules;

    /// Outermost first.
    std::vector<Frame> frames_of(StackId stack) const;
    bool operator==(const Symbols&) const = default;
};

/// The innermost frame outside the libraries, else the innermost frame, else null.
const Frame* user_frame(const std::vector<Frame>& stack);
const Frame* user_frame(std::vector<Frame>&& stack) = delete;
const Frame* user_frame(const Symbols& symbols, StackId stack);

}  // namespace graphstep
